"""Where in a Kubernetes cluster a site's agent and pilots run."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from flockyard.spec.reading.values import Line, Lower, Model, OneOrMany, matching, rewriting

NOBODY = 65534
_WORD = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_EFFECTS = {each.lower(): each for each in ("NoSchedule", "PreferNoSchedule", "NoExecute")}


def _uid(value: Any) -> int | str:
    text = str(value).strip().lower()
    if text == "assigned":
        return text
    if not (re.fullmatch(r"[0-9]{1,10}", text) and 0 < int(text) < 2**31):
        raise ValueError(f"{text[:80]!r} will not do: write `assigned`, or a uid other than root's")
    return int(text)


Uid = Annotated[int | Literal["assigned"], BeforeValidator(_uid)]
Effect = Annotated[
    Literal["NoSchedule", "PreferNoSchedule", "NoExecute"],
    rewriting(lambda text: _EFFECTS.get(text.strip().lower(), text)),
]
ImageName = Annotated[str, matching(r"\w[\w./:@-]{0,254}", "name an image, as NAME:TAG")]
NamespaceName = Annotated[str, Lower, matching(_DNS_LABEL, "use up to 63 of a-z, 0-9 and -")]
ObjectName = Annotated[
    str,
    Lower,
    matching(
        rf"(?!.{{254}}){_DNS_LABEL}(\.{_DNS_LABEL})*", "give its name alone, of a-z, 0-9, - and ."
    ),
]
LabelKey = Annotated[str, matching(rf"([a-z0-9.-]{{1,253}}/)?{_WORD}", "name a Kubernetes label")]
LabelValue = Annotated[str, matching(f"({_WORD})?", "use up to 63 letters, digits and _ . -")]
NodeSelector = Annotated[dict[LabelKey, LabelValue], Field(max_length=20)]


class Toleration(Model):
    """With no value it tolerates any value of the key, and with no effect any effect."""

    key: LabelKey
    value: LabelValue | None = None
    effect: Effect | None = None


Tolerations = Annotated[tuple[Toleration, ...], Field(max_length=20)]


class KubernetesSite(Model):
    context: Line | None = None
    namespace: NamespaceName | None = None
    create_namespace: bool = True
    service_account: ObjectName | None = None
    uid: Uid = NOBODY
    disruption_budget: bool = True
    node_selector: NodeSelector = {}
    tolerations: Tolerations = ()
    priority_class: ObjectName | None = None
    gpu_resource: LabelKey = "nvidia.com/gpu"
    pull_secrets: Annotated[tuple[ObjectName, ...], OneOrMany] = Field(default=(), max_length=10)
    agent_image: ImageName | None = None

    @model_validator(mode="after")
    def _names_what_it_was_given(self) -> Self:
        if not (self.create_namespace or self.namespace):
            raise ValueError("give the `namespace` that you have")
        if self.service_account and self.create_namespace:
            raise ValueError("a `service_account` of your own needs `create_namespace: false`")
        return self
