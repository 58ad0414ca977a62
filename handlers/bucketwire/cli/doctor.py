"""`bucketwire doctor`: what stops a bucket's events, or could make them loop."""

from typing import Annotated

import typer

from bucketwire.cli import operating
from bucketwire.cli.operating import AsJson, Profile, Region, counted
from bucketwire.cli.terminal import complain, plain

commands = typer.Typer()


@commands.command()
def doctor(
    bucket: Annotated[str, typer.Argument(metavar="BUCKET", help="Wired by whatever means.")],
    profile: Profile = None,
    region: Region = None,
    as_json: AsJson = False,
) -> None:
    """Explain what stops a bucket's events, or risks a loop. It changes nothing."""
    from bucketwire import operate

    with operating.progress_line() as say:
        say(f"Following the events of {bucket}")
        found = operate.doctor(bucket, session=operating.session(profile, region))
    if as_json:
        operating.show_data(found)
    else:
        for finding in found.findings:
            print(plain(f"{finding.code}: {finding.resource}"))
            print(f"    {plain(finding.problem)}\n    {plain(finding.fix)}")
        findings = counted(len(found.findings), "finding")
        print(f"{findings} in {counted(len(found.reached), 'resource')}.")
    for unchecked in found.unchecked:
        complain(f"Not checked: {unchecked}")
    raise typer.Exit(int(bool(found.findings or found.unchecked)))
