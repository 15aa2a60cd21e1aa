"""Values that are stored in policies, run directories and recordings."""

from typing import Any, ClassVar

from pydantic import SerializerFunctionWrapHandler, model_serializer

from temd3_ros.core.validation import Declared


class StoredModel(Declared):
    """Omits each of `optional_fields` from its serialised form while that field has its default value.

    A part that uses none of them keeps its `task_identity`, and loads in a release that lacks those fields.
    """

    optional_fields: ClassVar[tuple[str, ...]] = ()

    @model_serializer(mode="wrap")
    def _omit_defaults(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = type(self).model_fields
        omitted = {name for name in self.optional_fields if getattr(self, name) == fields[name].default}
        return {name: value for name, value in serialise(self).items() if name not in omitted}
