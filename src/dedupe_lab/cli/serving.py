"""serve and token."""

from typing import Annotated

from typer import Argument, Option, Typer

from dedupe_lab.cli import output
from dedupe_lab.cli.options import DRAFTER, JUDGE, MODEL, OWN_RULES, Flags, Logs, takes

app = Typer()


@app.command()
@takes(
    *("store", "tokens", "allowed_hosts", "max_upload_megabytes", "policy", "threshold", *OWN_RULES, *JUDGE, *MODEL),
    *("rules", "diagnoser", "prompt_characters", *DRAFTER),
)
def serve(
    flags: Flags,
    host: Annotated[
        str, Option(help="The address to listen on. Any but this machine's own needs --tokens.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    logs: Logs = None,
) -> None:
    """Serve a store's review pages and its JSON API."""
    from dedupe_lab.core.errors import needs_extra
    from dedupe_lab.core.messages import off_command_line
    from dedupe_lab.core.settings import load_settings

    with needs_extra("server", "serve"):
        import python_multipart  # noqa: F401

        from dedupe_lab.server.running import Listening
    output.start_logs(logs, is_a_service=True)
    server = Listening(load_settings(**flags), host, port)
    if server.made_store:
        output.say(f"There was no store at {server.store_name}, so an empty one was made.")
    print(f"Serving {server.store_name} at {server.address}", flush=True)
    with off_command_line():
        server.run()


@app.command()
@takes("tokens")
def token(
    flags: Flags,
    name: Annotated[str, Argument(help="The person or job. Its verdicts and corrections are recorded for this name.")],
    read_only: Annotated[bool, Option("--read-only", help="It may look, and change nothing.")] = False,
) -> None:
    """Make a token for `serve`, and print it. The file of tokens keeps only its hash."""
    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.server.tokens import add_token, read_tokens

    settings = load_settings(**flags)
    print(add_token(settings.tokens, name, read_only))
    output.say(f"Added {name.strip()} to {settings.tokens}. The token cannot be shown again.")
    if settings.tokens and [one.name for one in read_tokens(settings.tokens)].count(name.strip()) > 1:
        output.say("That name's earlier tokens work until you delete their entries from the file.")
