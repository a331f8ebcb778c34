"""`tahqiq review` serves the page on this machine."""

import socket
import webbrowser
from contextlib import suppress

import uvicorn

from tahqiq.cli.terminal import out
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.project import Project
from tahqiq.review.app import HOST, make_app
from tahqiq.review.runner import run_command
from tahqiq.stages.review_files import review_folder

_SECONDS_TO_STOP = 3
"""A browser may hold a sound's response open for good."""


def serve(project: Project, config_path: str, port: int, *, is_opened: bool) -> None:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise ConfigError(f"Port {port} is taken. Choose another with --port.") from error
    with listener, suppress(KeyboardInterrupt):
        output = project.config.output
        app = make_app(project, run_command(config_path, output))
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        out.print(f"The review page is at {url}. Ctrl+C stops it.")
        out.print(f"Decisions are saved in {review_folder(output)}.")
        if is_opened:
            webbrowser.open(url)
        settings = uvicorn.Config(
            app, log_level="error", ws="none", timeout_graceful_shutdown=_SECONDS_TO_STOP
        )
        uvicorn.Server(settings).run([listener])
