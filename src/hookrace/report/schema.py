"""The JSON Schema of result.json. `python -m hookrace.report.schema` prints it."""

import json

from hookrace.core.result import Result


def render() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Result.model_json_schema()}
    # `status` is computed when a result is written, so only the schema for writing describes it.
    schema["properties"]["status"] = Result.model_json_schema(mode="serialization")["properties"]["status"]
    return json.dumps(schema | {"required": ["schema_version"]}, indent=2)


if __name__ == "__main__":
    print(render())
