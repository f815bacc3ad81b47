"""What an edit of the project's files calls for, besides runs. `dq run`, `dq clean` and the sensor apply it."""

from dq_assets.alerts.outbox import close_obsolete
from dq_assets.alerts.triggers.operational import alert_on_mistakes
from dq_assets.errors import DqError
from dq_assets.ledger.properties import read_properties
from dq_assets.ledger.states import store_broken, store_removed
from dq_assets.operations.erase import erase_marked
from dq_assets.privacy import message_of
from dq_assets.project.masking.mask import erased_property
from dq_assets.project.project import Project


def apply_config_changes(project: Project) -> list[str]:
    """Returns what could not be done."""
    alert_on_mistakes(project)
    for name in project.broken:
        store_broken(project.database, name)
    names = {*project.tables, *(name[:255] for name in project.broken)}
    store_removed(project.database, names)
    close_obsolete(project, names)
    properties, problems = read_properties(project.database), []
    marked = {table.name: table for table in project.sensitive_tables}
    for name, table in {**project.tables, **marked}.items():
        try:
            if name in marked or erased_property(name) in properties:
                erase_marked(project, table)
        except (DqError, OSError) as error:
            problems.append(f"The sensitive values of {name} could not be erased: {message_of(error, table.sensitive)}")
    return problems
