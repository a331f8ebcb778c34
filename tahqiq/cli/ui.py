"""`tahqiq ui` runs `dagster dev` on the project."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import httpx2
import yaml
from filelock import Timeout

from tahqiq.cli.instance import open_instance
from tahqiq.cli.terminal import err, out
from tahqiq.config import Config
from tahqiq.core.errors import ConfigError, TahqiqError
from tahqiq.pipeline.state_folder import StateFolder
from tahqiq.store import resolve

HOST = "127.0.0.1"
"""The UI has no login, so it is never offered to the network."""
LOCATION = "tahqiq_dagster.definitions"
_SECONDS_TO_STOP = 30
_SECONDS_BETWEEN_LOOKS = 5


def serve(config: Config, config_path: str, port: int, definitions: Sequence[str] = ()) -> None:
    from tahqiq.cli import launcher
    from tahqiq_dagster.assets import history

    folder = StateFolder.of(config)
    if folder.is_running("ui"):
        raise ConfigError(f"`tahqiq ui` is already running on {config.output}.")
    _require_free(port)
    ours = {"module_name": LOCATION, "working_directory": str(folder.path)}
    locations = [{"python_module": ours}, *map(_code_location, dict.fromkeys(definitions))]
    _stop_on_signals()
    with folder.lock("ui"), open_instance(config, config_path) as instance:

        def close_abandoned(*, of_the_ui: bool = False) -> None:
            if history.unfinished_runs(instance):
                with suppress(Timeout), folder.lock("run").acquire(blocking=False):
                    launcher.close_abandoned(instance, folder, of_the_ui=of_the_ui)

        close_abandoned(of_the_ui=not config.cluster)
        log, workspace = folder.path / "ui.log", folder.workspace
        workspace.write_text(yaml.safe_dump({"load_from": locations}))
        command = [sys.executable, "-m", "dagster", "dev", "--workspace", str(workspace)]
        with log.open("wb") as stream:
            server = subprocess.Popen(
                [*command, "--host", HOST, "--port", str(port)],
                stdout=stream,
                stderr=stream,
                cwd=folder.path,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # on Windows
            )
        try:
            _announce(server, f"http://{HOST}:{port}")
            while server.poll() is None:
                with suppress(Exception):  # A database that is away for a moment stops nothing.
                    close_abandoned()
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        except KeyboardInterrupt:
            err.print("Stopping.")
            return
        finally:
            _stop(server)
        raise TahqiqError(f"Dagster stopped by itself. Its log is {log}.")


def _code_location(given: str) -> dict[str, dict[str, str]]:
    """Describes a user's file or module. It gets a process of its own, so it cannot break ours."""
    if not given.endswith(".py"):
        return {"python_module": {"module_name": given, "working_directory": str(Path.cwd())}}
    path = Path(resolve(given))
    if not path.is_file():
        raise ConfigError(f"There is no file {path}. Check --definitions.")
    name = f"{path.parent.name}.{path.stem}"
    file = {"relative_path": str(path), "working_directory": str(path.parent)}
    return {"python_file": {**file, "location_name": name}}


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise ConfigError(f"Port {port} is taken. Choose another with --port.") from error


def _stop_on_signals() -> None:
    # A script's background job has SIGINT ignored. If Dagster inherits that, it ignores SIGTERM.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Under nohup, SIGHUP is ignored.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def _announce(server: subprocess.Popen[bytes], url: str) -> None:
    err.print("Starting Dagster.")
    while server.poll() is None:
        with suppress(httpx2.HTTPError):
            httpx2.get(f"{url}/server_info", trust_env=False).raise_for_status()
            out.print(f"The UI is at {url}/assets. Ctrl+C stops it.")
            return
        time.sleep(0.25)


def _stop(server: subprocess.Popen[bytes]) -> None:
    """Asks the server to stop. Then the whole group goes, as a part of it can outlive the rest."""
    if sys.platform == "win32":
        server.send_signal(signal.CTRL_BREAK_EVENT)  # It reaches the whole group.
    else:
        server.terminate()
    with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        server.wait(_SECONDS_TO_STOP)
    if sys.platform == "win32":
        server.kill()
    else:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
