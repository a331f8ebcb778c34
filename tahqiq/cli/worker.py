"""`tahqiq worker` takes the steps of a cluster."""

import os
import socket
import threading
import time
from contextlib import suppress
from typing import Any

from tahqiq.cli.instance import export_environment
from tahqiq.cli.terminal import err
from tahqiq.config import Config
from tahqiq.core.errors import ConfigError

_HEARTBEATS = "tahqiq:running"
_BEATS_PER_TIMEOUT = 6


def serve(config: Config, config_path: str, queues: list[str]) -> None:
    """Takes one step at a time, in this process, which so keeps its model from step to step."""
    if config.cluster is None:
        raise ConfigError(f"{config_path} has no `cluster` section: see docs/cluster.md.")
    export_environment(config, config_path)
    from celery import signals
    from dagster_celery.app import app

    broker = config.cluster.broker_url()
    app.conf.update(
        broker_url=broker,
        result_backend=broker,
        worker_prefetch_multiplier=1,
        worker_redirect_stdouts=False,
    )
    heartbeat = _Heartbeat(app, broker, config.cluster.worker_timeout)
    signals.task_received.connect(_acknowledge)
    signals.task_prerun.connect(heartbeat.begin)
    signals.task_postrun.connect(heartbeat.end)
    signals.task_prerun.connect(_announce)
    heartbeat.start()
    name = f"{'+'.join(queues)}-{os.getpid()}@{socket.gethostname()}"
    app.worker_main(["worker", "--pool=solo", f"--queues={','.join(queues)}", f"--hostname={name}"])


def _acknowledge(request: Any, **details: object) -> None:
    """Tells Redis at once that the step is taken, as it hands out again one that is not.

    Celery would leave that to its event loop, which stands still here until the step has ended. A
    step that outlasts the visibility timeout, of one hour, would then run twice.
    """
    request.message.ack()
    request.acknowledged = True


def _announce(kwargs: dict[str, Any], **details: object) -> None:
    err.print("Step", *kwargs["execute_step_args_packed"]["step_keys_to_execute"])


class _Heartbeat(threading.Thread):
    """Vouches for this worker's step, and fails the steps of workers that fell silent.

    Celery would leave the run of a killed worker waiting for ever.
    """

    def __init__(self, app: Any, broker: str, timeout: float) -> None:
        import redis

        super().__init__(daemon=True)
        self._app = app
        self._redis: Any = redis.Redis.from_url(broker, decode_responses=True)
        self._timeout = timeout
        self._faults = redis.RedisError
        try:
            self._now()
        except self._faults as error:
            raise ConfigError(f"Cannot reach the cluster's broker: {error}") from error
        self._task: str | None = None

    def begin(self, task_id: str, **details: object) -> None:
        self._task = task_id
        self._redis.zadd(_HEARTBEATS, {task_id: self._now()})

    def end(self, task_id: str, **details: object) -> None:
        self._task = None
        self._redis.zrem(_HEARTBEATS, task_id)

    def run(self) -> None:
        while True:
            time.sleep(self._timeout / _BEATS_PER_TIMEOUT)
            with suppress(self._faults):
                self._beat()

    def _beat(self) -> None:
        now = self._now()
        if task := self._task:
            self._redis.zadd(_HEARTBEATS, {task: now}, xx=True)
        for lost in self._redis.zrangebyscore(_HEARTBEATS, 0, now - self._timeout):
            self._app.backend.mark_as_failure(lost, RuntimeError("The worker died in this step."))
            self._redis.zrem(_HEARTBEATS, lost)

    def _now(self) -> float:
        """Reads the broker's clock, which all workers share."""
        seconds, microseconds = self._redis.time()
        return float(seconds + microseconds / 1e6)
