"""The requests that load a model or its adapters. They may name only what is listed."""

from typing import Any

from pydantic import Field

from plimsoll.api.call import Call
from plimsoll.api.errors import ApiError
from plimsoll.api.fields import Body
from plimsoll.api.role_play import Templated
from plimsoll.app import App
from plimsoll.core.errors import BadInput, NoModel, PlimsollError, UnknownModel, UnsuitableModel
from plimsoll.core.work import Work
from plimsoll.options.load import LoadOptions

# Only a request that brought the admin key may lift the guard that the owner of the computer relies on.
_OVERRIDES = ("memory_budget", "force")


class LoadRequest(Templated):
    model_name: str = Field(description="A name from /v1/internal/model/list.")
    args: dict[str, Any] = Field({}, description="Load options, such as n_ctx. Others are passed over.")


class LoraRequest(Body):
    lora_names: list[str] = Field(
        description="Names from /v1/internal/lora/list, in place of those in use. NAME@0.5 gives one a scale."
    )


def load_model(app: App, call: Call, body: LoadRequest, has_admin_key: bool) -> str:
    if not (facts := app.catalog.named(body.model_name)):
        raise UnknownModel(f"There is no model {body.model_name}.")
    known = {
        name: value
        for name, value in body.args.items()
        if _is_load_option(name, has_admin_key) and value is not None
    }
    if not has_admin_key and any(map(body.args.get, _OVERRIDES)):
        call.notice("To let a request override the memory plan, start Plimsoll with --admin-key.")
    if passed_over := [name for name in body.args if name not in known]:
        call.notice(f"These arguments were passed over: {', '.join(passed_over)}.")
    call.visit.model, template = facts.name, body.template(app)
    _require_listed_adapters(app, _adapter_options(known.get("lora")), "args")
    options = app.models.options_for(facts).updated(known) if known else None
    model = app.models.load_listed(body.model_name, options).wait_until_ready(call.cancelled)
    call.notice(*model.notices)
    if template:
        app.templates.choose(model, template)
    return "OK"


def set_adapters(app: App, call: Call, names: list[str]) -> str:
    wanted = _adapter_options(names)
    _require_listed_adapters(app, wanted, "lora_names")
    status = app.models.default_status()
    if status and not status.model:  # it is loading
        app.models.use(None, call.cancelled, wake=False).release()
        status = app.models.default_status()
    if not (wanted.lora or (status and status.model and status.model.facts.adapters)):
        return "OK"
    if not (status and status.model):
        raise NoModel("No model is loaded. Load one with /v1/internal/model/load, and then its adapters.")
    if not (status.advice and "lora" in status.advice.subject.loader.option_names):
        raise UnsuitableModel(f"{status.name} runs on {status.model.loader}, which applies no adapters.")
    facts, options = status.model.facts, status.advice.asked.updated({"lora": wanted.lora})
    call.visit.model = facts.name
    # Here a refusal is this request's alone, and leaves no failed load on the page.
    app.planner.fetch_adapters(facts, options, Work(cancel=call.cancelled))
    call.notice(*app.models.load(str(facts.path), options).wait_until_ready(call.cancelled).notices)
    return "OK"


def _adapter_options(names: object) -> LoadOptions:
    try:
        return LoadOptions().updated({"lora": names})
    except PlimsollError as error:
        raise BadInput(str(error)) from None


def _require_listed_adapters(app: App, options: LoadOptions, field: str) -> None:
    """A request may name neither a path nor a download."""
    listed = app.adapters.names() if options.lora else []
    for name, _ in options.scaled_adapters:
        if name not in listed:
            message = f"There is no adapter “{name}”. Name one from /v1/internal/lora/list."
            raise ApiError(message, param=field)


def _is_load_option(name: str, has_admin_key: bool = False) -> bool:
    switches = [switch for option in LoadOptions.declared().values() for switch in option.about.switches]
    return (LoadOptions.knows(name) or name in switches) and (has_admin_key or name not in _OVERRIDES)
