from bucketwire.cli.main import main

main()
