from bucketwire import on_object


def read(obj):
    obj.read()


handler = on_object(read)
threaded = on_object(read, threads=32)
