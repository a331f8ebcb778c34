"""`tahqiq ui`."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

from tahqiq.cli.instance import open_instance
from tahqiq.cli.terminal import err, out
from tahqiq.config import Config
from tahqiq.core.errors import ConfigError, TahqiqError
from tahqiq.pipeline.state_folder import StateFolder

HOST = "127.0.0.1"
"""The UI has no login, so it is never offered to the network."""
_SECONDS_TO_STOP = 30


def serve(config: Config, config_path: str, port: int) -> None:
    from tahqiq_dagster.assets import history

    home = StateFolder.of(config)
    if home.is_running("ui"):
        raise ConfigError(f"`tahqiq ui` is already running on {config.output}.")
    _require_free(port)
    _stop_on_signals()
    with home.lock("ui"):
        with open_instance(config, config_path) as instance:
            if not home.is_running("run"):
                history.close_abandoned(instance, home, of_the_ui=not config.cluster)
        log = home.path / "ui.log"
        command = [sys.executable, "-m", "dagster", "dev", "-m", "tahqiq_dagster.definitions"]
        with log.open("wb") as stream:
            server = subprocess.Popen(
                [*command, "--host", HOST, "--port", str(port)],
                stdout=stream,
                stderr=stream,
                cwd=home.path,
                start_new_session=True,
            )
        try:
            _attend(server, f"http://{HOST}:{port}")
        except KeyboardInterrupt:
            err.print("Stopping.")
            return
        finally:
            _stop(server)
        raise TahqiqError(f"Dagster stopped by itself. Its log is {log}.")


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise ConfigError(f"Port {port} is taken. Choose another with --port.") from error


def _stop_on_signals() -> None:
    # A script's background job has SIGINT ignored. If Dagster inherits that, it ignores SIGTERM.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def _attend(server: subprocess.Popen[bytes], url: str) -> None:
    err.print("Starting Dagster.")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None:
        with suppress(OSError), direct.open(f"{url}/server_info", timeout=5):
            out.print(f"The UI is at {url}/asset-groups. Ctrl+C stops it.")
            server.wait()
        time.sleep(0.25)


def _stop(server: subprocess.Popen[bytes]) -> None:
    """Asks first. Then the whole group goes, as a part of it can outlive the rest."""
    server.terminate()
    with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        server.wait(_SECONDS_TO_STOP)
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
