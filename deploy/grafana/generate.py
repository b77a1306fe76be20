"""Writes `dashboards/*.json`: `python deploy/grafana/generate.py`."""

import json
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import BigValueColorMode, BigValueGraphMode
from grafana_foundation_sdk.models.dashboard import DashboardLinkType, DataSourceRef, Threshold, ThresholdsMode

DIRECTORY = Path(__file__).with_name("dashboards")
SOURCE = DataSourceRef(type_val="prometheus", uid="prometheus")
WINDOW = "[$__rate_interval]"
FAILED, ANSWERS = '{result="failed"}', '{queue=~"callbacks|replies"}'

Panel = stat.Panel | timeseries.Panel


def number(title: str, query: str, unit: str = "short", *, red_from: float | None = None) -> Panel:
    steps = [Threshold(None, "green"), Threshold(red_from, "red")] if red_from else [Threshold(None, "blue")]
    return (
        stat.Panel()
        .title(title)
        .datasource(SOURCE)
        .with_target(prometheus.Dataquery().expr(query).instant().ref_id("A"))
        .unit(unit)
        .decimals(0)
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .color_mode(BigValueColorMode.BACKGROUND if red_from else BigValueColorMode.VALUE)
        .graph_mode(BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .span(4)
        .height(4)
    )


def graph(title: str, query: str, by: str, unit: str = "short") -> Panel:
    legend = " ".join(f"{{{{{label}}}}}" for label in by.split(", "))
    return (
        timeseries.Panel()
        .title(title)
        .datasource(SOURCE)
        .with_target(prometheus.Dataquery().expr(query).legend_format(legend).range().ref_id("A"))
        .unit(unit)
        .min(0)
        .fill_opacity(10)
        .legend(common.VizLegendOptions().show_legend(True))
        .span(12)
        .height(8)
    )


def level(title: str, series: str, by: str, unit: str = "short") -> Panel:
    """Every replica reports the same level."""
    return graph(title, f"max by ({by}) (offshift_{series})", by, unit)


def per_minute(title: str, series: str, by: str, *, hide_zeros: bool = False) -> Panel:
    query = f"60 * sum by ({by}) (rate(offshift_{series}{WINDOW}))"
    return graph(f"{title}, a minute", f"{query} > 0" if hide_zeros else query, by)


def slowest(title: str, histogram: str, by: str, only: str = "") -> Panel:
    query = f"histogram_quantile(0.95, sum by (le, {by}) (rate(offshift_{histogram}_bucket{only}{WINDOW}))) >= 0"
    return graph(f"{title}, 95th percentile", query, by, "s")


def total(series: str, over: str = "$__range") -> str:
    return f"sum(increase(offshift_{series}[{over}]))"


def boards() -> dict[str, tuple[str, list[Panel]]]:
    overview = [
        number("Alerts firing", 'count(ALERTS{alertstate="firing"}) or vector(0)', red_from=1),
        number("Failed boots, 15 min", total(f"boots_total{FAILED}", "15m"), red_from=2.5),
        number("Longest wait for a host", 'max(offshift_longest_wait_seconds{status="queued"})', "s", red_from=600),
        number("Oldest undelivered answer", f"max(offshift_oldest_job_seconds{ANSWERS})", "s", red_from=600),
        number("Parked messages", "sum(max by (service) (offshift_parked_messages))", red_from=1),
        number("Execution disabled", "max(offshift_execution_disabled)", "bool_yes_no", red_from=1),
        level("Sessions under way", "sessions", "status"),
        per_minute("Prompts answered", "prompts_settled_total", "outcome"),
        per_minute("Fatal errors", "fatal_errors_total", "cause", hide_zeros=True),
        per_minute("Failed prompts", "prompt_failures_total", "cause", hide_zeros=True),
        slowest("A prompt's phases", "phase_seconds", "phase"),
        graph("Healthy replicas", "sum by (service) (offshift_service_healthy)", "service"),
    ]
    sandboxes = [
        number("Hosts with room", 'max(offshift_hosts{status="ready"})'),
        number("Silent hosts", 'max(offshift_hosts{status="silent"})', red_from=1),
        number("Places", "max(offshift_sandbox_places)"),
        number("Busy sandboxes", 'max(offshift_sandboxes{use="busy"})'),
        number("Waiting for a host", 'max(offshift_sessions{status="queued"})'),
        number("Hosts refused to sandboxes", total("refused_hosts_total")),
        level("Hosts", "hosts", "status"),
        level("Sandboxes", "sandboxes", "use"),
        per_minute("Boots", "boots_total", "result"),
        slowest("Waiting and booting", "phase_seconds", "phase", '{phase=~"wait|boot"}'),
        level("Longest wait", "longest_wait_seconds", "status", "s"),
        level("Free disk", "disk_free_bytes", "instance", "bytes"),
    ]
    bus_and_log = [
        per_minute("Events appended", "appended_events_total", "service"),
        per_minute("Commits", "commits_total", "service"),
        slowest("Requests on the bus", "request_seconds", "service"),
        level("Events not yet in the stream", "outbox_events", "service"),
        level("Consumer lag", "consumer_lag_seconds", "consumer", "s"),
        level("Events that consumers have not finished", "consumer_events", "consumer"),
        per_minute("Events delivered", "event_deliveries_total", "service, result", hide_zeros=True),
        level("Parked messages", "parked_messages", "service"),
        level("Streams", "stream_bytes", "stream", "bytes"),
        level("Database", "database_bytes", "job", "bytes"),
    ]
    callers = [
        per_minute("Prompts accepted", "prompts_queued_total", "caller"),
        per_minute("Prompts answered", "prompts_settled_total", "caller, outcome", hide_zeros=True),
        level("Replies and callbacks not yet delivered", f"jobs{ANSWERS}", "service"),
        level("The oldest of them", f"oldest_job_seconds{ANSWERS}", "service", "s"),
        per_minute("Attempts at jobs", "job_attempts_total", "service, queue, result", hide_zeros=True),
        per_minute("Publishes", "publishes_total", "result"),
    ]
    usage = [
        number("Sessions", total("sessions_started_total")),
        number("Prompts", total("prompts_queued_total")),
        number("Pauses for a person", total("pauses_total")),
        number("Agents' time", total('phase_seconds_sum{phase="turn"}'), "s"),
        number("Input tokens", total('model_tokens_total{kind="input"}')),
        number("Output tokens", total('model_tokens_total{kind="output"}')),
        per_minute("Tokens by kind", "model_tokens_total", "kind"),
        per_minute("Tokens by agent", 'model_tokens_total{kind!="cached"}', "agent"),
        per_minute("Model requests", "model_requests_total", "result"),
        per_minute("Sessions started", "sessions_started_total", "agent"),
    ]
    return {
        "overview": ("Overview", overview),
        "sandboxes": ("Sandboxes", sandboxes),
        "bus-and-log": ("Bus and log", bus_and_log),
        "callers": ("Callers", callers),
        "usage": ("Usage", usage),
    }


def files() -> dict[str, str]:
    texts = {}
    for name, (title, panels) in boards().items():
        others = (
            dashboard.DashboardLink("offshift").type(DashboardLinkType.DASHBOARDS).tags(["offshift"]).keep_time(True)
        )
        board = dashboard.Dashboard(title).uid(f"offshift-{name}").tags(["offshift"]).link(others)
        board = board.refresh("30s").time("now-6h", "now").readonly()
        for panel_id, panel in enumerate(panels, 1):
            board = board.with_panel(panel.id(panel_id))
        texts[f"{name}.json"] = json.dumps(board.build(), cls=JSONEncoder, indent=1, sort_keys=True) + "\n"
    return texts


if __name__ == "__main__":
    for file_name, text in files().items():
        (DIRECTORY / file_name).write_text(text)
