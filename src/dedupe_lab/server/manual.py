"""The OpenAPI document as a page, with a command for each operation."""

import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from fastapi import APIRouter, Response

from dedupe_lab.server.callers import Call
from dedupe_lab.server.rendering import page

router = APIRouter(include_in_schema=False)

INTRODUCTION = (
    "Answers are JSON, and an error is an object with one field, `error`. If the server has tokens, send one as "
    "`Authorization: Bearer TOKEN`. A request that is sent again changes nothing twice, so it is safe to retry."
)

Schema = Mapping[str, Any]


@router.get("/docs")
def manual(call: Call) -> Response:
    document = call.request.app.openapi()
    reader = _Reader(document["components"]["schemas"], str(call.request.base_url).rstrip("/"), call.caller.has_token)
    operations = [
        reader.operation(path, method, described)
        for path, methods in document["paths"].items()
        for method, described in methods.items()
    ]
    return page(call.request, "manual.html", introduction=INTRODUCTION.replace("`", ""), operations=operations)


class _Reader:
    def __init__(self, schemas: Mapping[str, Schema], address: str, needs_token: bool) -> None:
        self._schemas, self._address, self._needs_token = schemas, address, needs_token

    def operation(self, path: str, method: str, described: Schema) -> dict[str, Any]:
        parameters = described.get("parameters", [])
        content = described.get("requestBody", {}).get("content", {})
        body = self._resolved(content.get("application/json", {}).get("schema", {}))
        answer = described["responses"]["200"].get("content", {}).get("application/json", {}).get("schema", {})
        return {
            "method": method.upper(),
            "path": path,
            "description": described["description"].replace("`", ""),
            "parameters": [self._field(one["name"], one["schema"], one["required"]) for one in parameters],
            "body": list(self._fields(body)),
            "answer": list(self._fields(self._resolved(answer))),
            "command": self._command(path, method, parameters, body, takes_a_file="*/*" in content),
        }

    def _command(self, path: str, method: str, parameters: list[Schema], body: Schema, takes_a_file: bool) -> str:
        words = ["curl", *['-H "Authorization: Bearer $TOKEN"'] * self._needs_token]
        if takes_a_file:
            words.append("--data-binary @FILE")
        elif body:
            example = {name: body["properties"][name]["examples"][0] for name in body.get("required", ())}
            words.append(f"--json {shlex.quote(json.dumps(example))}")
        elif method == "post":
            words.append("-X POST")
        for one in (one for one in parameters if "examples" in one["schema"]):
            words.append("-G --data-urlencode " + shlex.quote(f"{one['name']}={one['schema']['examples'][0]}"))
        return " ".join([*words, self._address + path.replace("{suggestion_id}", "ID")])

    def _resolved(self, schema: Schema) -> Schema:
        return self._schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def _fields(self, schema: Schema, prefix: str = "") -> Iterator[dict[str, Any]]:
        for name, field in schema.get("properties", {}).items():
            yield self._field(prefix + name, field, name in schema.get("required", ()))
            inner = self._resolved(field.get("items", field))
            yield from self._fields(inner, f"{prefix}{name}{'[]' * ('items' in field)}.")

    def _field(self, name: str, schema: Schema, is_required: bool) -> dict[str, Any]:
        default = "" if schema.get("default") in (None, "", []) else f" The default is {json.dumps(schema['default'])}."
        meaning = schema.get("description", "").replace("`", "") + default
        return {"name": name, "type": self._type(schema), "is_required": is_required, "meaning": meaning}

    def _type(self, schema: Schema) -> str:
        schema = self._resolved(schema)
        if "anyOf" in schema or "enum" in schema:
            return " or ".join(schema.get("enum") or map(self._type, schema["anyOf"]))
        return f"list of {self._type(schema['items'])}" if "items" in schema else str(schema.get("type", "any"))
