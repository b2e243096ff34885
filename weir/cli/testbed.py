"""`weir testbed`: hosts made from network namespaces."""

from pathlib import Path
from typing import Annotated

import typer

from weir.cli import app
from weir.model.errors import BadInput
lazy from weir.lab import netns

testbed = typer.Typer(help="Make or end a testbed of namespace hosts. Needs root.", no_args_is_help=True)
app.add_typer(testbed, name="testbed")

TestbedName = Annotated[str, typer.Option("--name", help="Testbeds of different names can be up together.")]


@testbed.command()
def up(
    name: TestbedName = "weir",
    jump: Annotated[bool, typer.Option("--jump", help="Put the hosts behind a jump host.")] = False,
    become: Annotated[bool, typer.Option("--become", help="Log in as an ordinary user, and use sudo.")] = False,
    tool: Annotated[
        list[str] | None, typer.Option(metavar="NAME=PATH", help="An outside tool, such as moongen. May be repeated.")
    ] = None,
) -> None:
    """Make a generator's host and a device's host, each with an sshd, and print the path of their inventory."""
    tools = {}
    for setting in tool or []:
        tool_name, equals, path = setting.partition("=")
        if not equals or not Path(path).expanduser().exists():
            raise BadInput(f"--tool {setting}: expected NAME=PATH, with a path that exists")
        tools[tool_name.lower()] = str(Path(path).expanduser().absolute())
    print(netns.up(name, jump, become, tools))


@testbed.command()
def down(name: TestbedName = "weir") -> None:
    """End the hosts and everything that runs on them, and remove their inventory."""
    if not netns.down(name):
        typer.echo(f"No testbed named {name} is up.", err=True)
