"""Opens and resolves incidents on PagerDuty, Opsgenie, Jira Service Management and Splunk On-Call.

Each alert has a key of its own, so that its recovery resolves its incident and no other, from any process.
"""

import hashlib
import re
from typing import Any
from urllib.parse import quote

from dq_assets.alerts.formatting import truncate
from dq_assets.alerts.routes import digest

_MAX_DETAILS = 15_000  # Bytes, well within the 512 kB of a PagerDuty event.


def account_of(plugin: Any) -> str:
    """The part of a URL that says where its incidents are. Empty for any other service."""
    match type(plugin).__name__:
        case "NotifyPagerDuty":
            return f"pagerduty {plugin.region_name} {plugin.integration_key}"
        case "NotifyOpsgenie" | "NotifyJira":
            return f"opsgenie {plugin.region_name} {plugin.apikey}"
        case "NotifySplunk":
            return f"splunk {plugin.apikey}"
    return ""


def incident_key(plugin: Any, key: str, route: str) -> str:
    """Except on PagerDuty a key holds for the whole account, which would merge two teams' incidents and page one."""
    return key if type(plugin).__name__ == "NotifyPagerDuty" else f"{key}-{digest(route)[:8]}"


def prepare_trigger(plugin: Any, key: str, body: str) -> None:
    match type(plugin).__name__:
        case "NotifyPagerDuty":
            plugin.action, plugin.dedup = "trigger", key
            plugin.details.setdefault("details", truncate(body, _MAX_DETAILS))
            if link := re.match(r"Look: (\S+)", body):
                plugin.click = plugin.click or link[1]
        case "NotifyOpsgenie" | "NotifyJira":
            # In one request, since a second with the same alias would not add its responders.
            plugin.action, plugin.alias, plugin.batch_size = "new", key, plugin.default_batch_size
        case "NotifySplunk":
            plugin.entity_id = key


def resolve(plugin: Any, key: str, title: str, body: str) -> bool:
    """Resolves the incident, whatever `action` the URL sets."""
    match type(plugin).__name__:
        case "NotifyPagerDuty":
            plugin.action, plugin.dedup = "resolve", key
        case "NotifySplunk":
            plugin.action, plugin.entity_id = "recovery", key
        case _:
            return _close_by_alias(plugin, key, body)
    return bool(plugin.send(body, title))


def _close_by_alias(plugin: Any, alias: str, note: str) -> bool:
    """Apprise closes only what the same process opened, and takes the id of the request for that of the alert."""
    import requests
    from apprise.plugins import jira, opsgenie

    endpoints = jira.JIRA_API_LOOKUP if isinstance(plugin, jira.NotifyJira) else opsgenie.OPSGENIE_API_LOOKUP
    url = f"{endpoints[plugin.region_name]}/{quote(alias, safe='')}/close"
    payload = {"source": plugin.app_desc, "note": note}
    closed, _ = plugin._fetch(requests.post, url, payload, {"identifierType": "alias"})
    return bool(closed)


def key_in_format_0002(plugin: Any, key: str, title: str) -> str | None:
    """The key of an incident that was opened before the outbox had `destination`, when the URL could choose it."""
    match type(plugin).__name__:
        case "NotifyPagerDuty":
            return plugin.dedup or (hashlib.sha256(title.encode()).hexdigest() if plugin.action == "map" else key)
        case "NotifySplunk":
            return str(plugin.entity_id)
    return plugin.alias or None
