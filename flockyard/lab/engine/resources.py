"""One resource's life, as calls to the Terraform provider."""

import base64
from collections.abc import Collection, Iterator
from dataclasses import astuple, dataclass
from typing import Any

import msgpack

from flockyard.lab.engine.kinds import Kind
from flockyard.lab.engine.terraform import State, Terraform, pack
from flockyard.lab.engine.values import (
    SIGNATURE,
    copy_asset,
    is_asset,
    propose,
    to_pulumi,
    to_terraform,
)

Properties = dict[str, Any]

_STATE = "__terraform"
_STATE_VERSION = 1
_SECRET = "1b47061264138c4ac30d75fd1eb44270"


def stored_state(outputs: Properties) -> State:
    if _STATE not in outputs:  # A program, or `flockyard repair`, adopts it by its id.
        return State()
    _version, *parts = msgpack.unpackb(base64.b64decode(outputs[_STATE]))
    return State(*parts)


@dataclass(frozen=True)
class Plan:
    prior: State
    planned: State
    config: Any
    replacing: Collection[str] = ()  # the Pulumi properties whose change forces a new resource


@dataclass(frozen=True)
class Resource:
    terraform: Terraform
    kind: Kind

    def validate(self, inputs: Properties) -> None:
        self._call("ValidateResourceTypeConfig", config=pack(to_terraform(inputs, self.kind.shape)))

    def plan(self, prior: State, inputs: Properties, ignored: Collection[str] = ()) -> Plan:
        shape = self.kind.shape
        config = to_terraform(inputs, shape)
        # The engine has put back the old inputs, but a refresh may have found other values since.
        for key, field in shape.fields.items():
            if field.name in ignored and field.settable and not field.block:
                config[key] = prior.value[key]
        answer = self._call(
            "PlanResourceChange",
            prior_state=pack(prior.value),
            proposed_new_state=pack(propose(prior.value, config, shape)),
            config=pack(config),
            prior_private=prior.private,
            prior_identity=prior.identity_message,
        )
        forced = {shape.fields[at.steps[0].attribute_name].name for at in answer.requires_replace}
        planned = State.of(answer.planned_state, answer.planned_private, answer.planned_identity)
        return Plan(prior, planned, config, forced)

    def changes(self, plan: Plan) -> list[tuple[str, ...]]:
        """The paths of the properties that the plan would change."""
        old, new = (to_pulumi(each.value, self.kind.shape) for each in (plan.prior, plan.planned))
        return list(_differences(old, new, ()))

    def apply(self, plan: Plan, inputs: Properties) -> State:
        for asset in filter(is_asset, inputs.values()):
            copy_asset(asset)
        answer = self._call(
            "ApplyResourceChange",
            prior_state=pack(plan.prior.value),
            planned_state=pack(plan.planned.value),
            config=pack(plan.config),
            planned_private=plan.planned.private,
            planned_identity=plan.planned.identity_message,
        )
        return State.of(answer.new_state, answer.private, answer.new_identity)

    def delete(self, prior: State) -> None:
        self.apply(Plan(prior, State(None, prior.private), None), {})

    def read(self, prior: State, resource_id: str, inputs: Properties) -> State:
        if prior.value is None:
            prior = State(to_terraform(inputs, self.kind.shape) | {"id": resource_id})
        now = {"current_state": pack(prior.value), "current_identity": prior.identity_message}
        answer = self._call("ReadResource", private=prior.private, **now)
        return State.of(answer.new_state, answer.private, answer.new_identity)

    def outputs(self, state: State, inputs: Properties) -> Properties:
        stored = base64.b64encode(msgpack.packb([_STATE_VERSION, *astuple(state)])).decode()
        return {
            **to_pulumi(state.value, self.kind.shape),
            **{name: value for name, value in inputs.items() if is_asset(value)},
            _STATE: {SIGNATURE: _SECRET, "value": stored},
        }

    def _call(self, method: str, **fields: Any) -> Any:
        return self.terraform.call(method, type_name=self.kind.type_name, **fields)


def _differences(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif old != new and not (old in _EMPTY and new in _EMPTY):
        yield path


# Most resources do not tell an absent value from an empty one.
_EMPTY: tuple[Any, ...] = (None, "", [], {})
