"""Where in a Kubernetes cluster a site's agent and pilots run."""

from typing import Annotated

from flockyard.spec.values import Line, Model, matching

ImageName = Annotated[str, matching(r"\w[\w./:@-]{0,254}", "name an image, as NAME:TAG")]


class KubernetesSite(Model):
    context: Line | None = None
