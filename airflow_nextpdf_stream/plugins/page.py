"""The page's one route: who may see it, and where a DAG run keeps its state."""

from pathlib import Path

import jinja2
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.models.dagrun import DagRun
from airflow.models.renderedtifields import RenderedTaskInstanceFields
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import HTMLResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_nextpdf_stream.core.summary import one_line
from airflow_nextpdf_stream.hooks.state import StateHook, origin_of
from airflow_nextpdf_stream.plugins.report import rate, report

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'",
    "Cache-Control": "no-store",
}
_OTHER_RUNS_TASKS = 200

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
)
_templates.filters |= {"rate": rate, "line": one_line, "number": "{:,.0f}".format}

app = FastAPI(openapi_url=None)


# A plugin's app is open to anyone unless it asks. Dead letters are in the task's log too, so they take the same right.
@app.get("/{dag_id}/{run_id:path}", dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.TASK_LOGS))])
def page(dag_id: str, run_id: str) -> HTMLResponse:
    with create_session(scoped=False) as session:
        state = session.scalar(select(DagRun.state).where(DagRun.dag_id == dag_id, DagRun.run_id == run_id))
        if state is None:
            raise HTTPException(404, "This DAG has no such run")
        hooks = _state_hooks(session, dag_id, run_id)
    found = report(origin_of(dag_id, run_id), hooks)
    html = _templates.get_template("page.html").render(report=found, running=state in ("queued", "running"))
    return HTMLResponse(html, headers=_HEADERS)


def _state_hooks(session: Session, dag_id: str, run_id: str) -> list[StateHook]:
    """Airflow keeps the rendered fields of recent runs only. For an older one, the DAG's other runs stand in."""
    tasks = RenderedTaskInstanceFields
    of_dag = select(tasks.rendered_fields).where(tasks.dag_id == dag_id)
    rendered = session.scalars(of_dag.where(tasks.run_id == run_id)).all()
    rendered = rendered or session.scalars(of_dag.order_by(tasks.run_id.desc()).limit(_OTHER_RUNS_TASKS)).all()
    places = [(fields.get("state"), fields.get("state_conn_id")) for fields in rendered if "stream_run_id" in fields]
    return [StateHook(*place) for place in dict.fromkeys(places)]
