"""`tahqiq ui` left running, and asked what its pages would ask."""

import os
import signal
import time
from contextlib import contextmanager
from unittest.mock import patch

import dagster as dg
import httpx2

from tahqiq.cli.instance import DATABASE_VARIABLE
from tahqiq.cli.ui import LOCATION
from tahqiq.config import load_config
from tahqiq.pipeline.chains import CHAINS
from tahqiq.pipeline.state_folder import StateFolder
from tests.end_to_end.harness import eventually, free_port, in_background

_ASSET = """query ($key: AssetKeyInput!) { assetNodeOrError(assetKey: $key) { ... on AssetNode {
  assetChecksOrError { ... on AssetChecks { checks {
    name
    executionForLatestMaterialization { status }
    partitionStatuses { ... on AssetCheckDefaultPartitionStatuses {
      succeededPartitions failedPartitions executionFailedPartitions } } } } } } } }"""
_LATEST = """query ($key: AssetKeyInput!) { assetsLatestInfo(assetKeys: [$key]) {
  latestRun { id status endTime } latestMaterialization { runId timestamp } } }"""


class Daemon:
    def __init__(self, folder, url, first_page, instance):
        self.folder, self.url, self.first_page, self.instance = folder, url, first_page, instance

    def ask(self, query, **variables):
        body = {"query": query, "variables": variables}
        answer = httpx2.post(f"{self.url}/graphql", json=body, timeout=900, trust_env=False).json()
        assert "errors" not in answer, answer
        (data,) = answer["data"].values()
        return data

    def colour(self, asset):
        """As the graph paints an asset that has no partitions."""
        (info,) = self.ask(_LATEST, key={"path": asset.split("/")})
        run, made = info["latestRun"], info["latestMaterialization"]
        made_at = int(made["timestamp"]) / 1000 if made else 0
        is_made = made and run and (made["runId"] == run["id"] or made_at > (run["endTime"] or 0))
        if run and run["status"] == "FAILURE" and not is_made:
            return "red"
        return "green" if made else "grey"

    def _checks(self, asset):
        return self.ask(_ASSET, key={"path": asset.split("/")})["assetChecksOrError"]["checks"]

    def checks(self, asset):
        """The status of each check that has one."""
        latest = {c["name"]: c["executionForLatestMaterialization"] for c in self._checks(asset)}
        return {name: found["status"] for name, found in latest.items() if found}

    def partition_checks(self, asset):
        return {
            check["name"]: {
                k: sorted(keys) for k, keys in check["partitionStatuses"].items() if keys
            }
            for check in self._checks(asset)
        }

    def runs(self, tag="tahqiq/order"):
        found = [run for run in self.instance.get_runs()[::-1] if tag in run.tags]
        return [(r.tags.get("dagster/partition", r.job_name), r.status.value) for r in found]

    def ticks(self, name, after):
        """The finished ticks that began after that time, the newest first."""
        states = [s for s in self.instance.all_instigator_state() if s.instigator_name == name]
        ticks = (
            tick
            for state in states
            for tick in self.instance.get_ticks(
                state.instigator_origin_id, state.selector_id, after=after
            )
        )
        return [tick for tick in ticks if tick.status.value != "STARTED"]

    def wait_for_skip(self, name, reason, after):
        def skipped():
            ticks = self.ticks(name, after)
            assert not [tick.error for tick in ticks if tick.error]
            return ticks and reason in (ticks[0].skip_reason or "") and ticks[0]

        return eventually(skipped)

    def settle(self, reason="Nothing is new.", sensor="keep_up_to_date"):
        """Waits for two ticks that give this reason, as the first may still have had to report."""
        self.wait_for_skip(sensor, reason, after=time.time())
        return self.wait_for_skip(sensor, reason, after=time.time())

    def open_runs(self, status):
        return self.instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus[status]]))

    def terminate(self, run):
        """Does what the button Terminate does."""
        action = "terminateRun(runId: $id) { __typename }"
        answer = self.ask(f"mutation ($id: String!) {{ {action} }}", id=run.run_id)
        assert answer["__typename"] == "TerminateRunSuccess"

    def reload(self):
        """Does what Reload definitions does, and returns the error that the page shows, if any."""
        action = f"""reloadRepositoryLocation(repositoryLocationName: "{LOCATION}") {{
          ... on WorkspaceLocationEntry {{
            locationOrLoadError {{ ... on PythonError {{ message }} }} }}
        }}"""
        return self.ask(f"mutation {{ {action} }}")["locationOrLoadError"].get("message")

    def are_all_green(self, chain="reciters"):
        keys = self.instance.get_dynamic_partitions(chain)
        stages = next(each for each in CHAINS if each.name == chain).stages()
        statuses = (
            self.instance.get_status_by_partition(
                dg.AssetKey([chain, stage.name]), keys, dg.DynamicPartitionsDefinition(name=chain)
            )
            for stage in stages
        )
        names = {status and status.name for found in statuses for status in found.values()}
        colours = {self.colour(asset) for asset in ("manifests", "exports", "report")}
        return (names, colours) == ({"MATERIALIZED"}, {"green"})

    def stop(self, kind, name):
        """Turns a `sensor` or a `schedule` off.

        A tick under way can save the state that it began with, so it may take a second try.
        """
        query = f"query ($at: {kind.title()}Selector!) {{ {kind}OrError({kind}Selector: $at) {{"
        found = self.ask(f"{query} ... on {kind.title()} {{ id }} }} }}", at=selector(kind, name))
        action = "stopSensor" if kind == "sensor" else "stopRunningSchedule"
        mutation = f"mutation ($id: String) {{ {action}(id: $id) {{ __typename }} }}"

        def is_off():
            states = {s.instigator_name: s.status for s in self.instance.all_instigator_state()}
            if name not in states or states[name].value != "STOPPED":
                self.ask(mutation, id=found["id"])
                return False
            return True

        eventually(is_off)


def selector(kind, name, location=LOCATION):
    repository = {"repositoryName": "__repository__", "repositoryLocationName": location}
    return {**repository, f"{kind}Name": name}


@contextmanager
def serving(folder, *arguments):
    port, log = free_port(), folder / "log"
    config = load_config(folder / "tahqiq.yaml")
    home = StateFolder.of(config).path
    database = {DATABASE_VARIABLE: config.cluster.database_url()} if config.cluster else {}
    log.unlink(missing_ok=True)
    # A tick on a busy machine is no failure.
    patient = {"DAGSTER_GRPC_TIMEOUT_SECONDS": "600", "DAGSTER_DISABLE_TELEMETRY": "1"}
    command = ("ui", "--port", port, *arguments)
    with in_background(*command, cwd=folder, log=log, env=patient) as server:
        eventually(lambda: "The UI is at" in log.read_text() or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        server.send_signal(signal.SIGHUP)  # under nohup, it outlives its terminal
        first_page = log.read_text().partition("The UI is at ")[2].split()[0].rstrip(".")
        with (
            patch.dict(os.environ, database),
            dg.DagsterInstance.from_config(str(home)) as instance,
        ):
            yield Daemon(folder, f"http://127.0.0.1:{port}", first_page, instance)
    assert server.returncode == 0
    assert "Shutting down Dagster services" in (home / "ui.log").read_text()
