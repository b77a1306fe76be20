"""GraphQL for the stand-in. Linear's published schema checks it, where a copy lies beside the checkout."""

from functools import cache
from pathlib import Path

import graphql
from graphql.execution import get_variable_values

SCHEMA_FILE = Path(__file__).resolve().parents[4] / "shared/linear/schema.graphql"


@cache
def published():
    if SCHEMA_FILE.exists():
        return graphql.build_ast_schema(graphql.parse(SCHEMA_FILE.read_text(), no_location=True), assume_valid=True)
    return None


@cache
def _read(query):
    document = graphql.parse(query)
    errors = graphql.validate(published(), document) if published() else []
    return graphql.get_operation_ast(document), [error.message for error in errors]


def request_faults(query, variables):
    operation, faults = _read(query)
    if faults or not published():
        return faults
    coerced = get_variable_values(published(), operation.variable_definitions or (), variables)
    return [error.message for error in coerced] if isinstance(coerced, list) else []


def payload_faults(value, type_name):
    """Where a webhook's body differs from the schema's type."""
    return list(_faults(value, published().type_map[type_name], type_name)) if published() else []


def _faults(value, expected, path):
    if value is None:
        if graphql.is_non_null_type(expected):
            yield f"{path} is missing"
        return
    expected = graphql.get_nullable_type(expected)
    if graphql.is_list_type(expected):
        for item in value:
            yield from _faults(item, expected.of_type, f"{path}[]")
    elif graphql.is_object_type(expected):
        yield from (f"{path}.{name} is unknown" for name in value.keys() - expected.fields.keys())
        for name, field in expected.fields.items():
            yield from _faults(value.get(name), field.type, f"{path}.{name}")
    else:
        try:
            expected.parse_value(value)
        except graphql.GraphQLError as error:
            yield f"{path}: {error.message}"


def run(query, variables, root):
    """The selected fields of `root`, whose functions take the fields' arguments."""

    def select(value, selection):
        if selection is None or value is None:
            return value
        if isinstance(value, list):
            return [select(item, selection) for item in value]
        return {(field.alias or field.name).value: resolve(value, field) for field in selection.selections}

    def resolve(parent, field):
        value = parent[field.name.value]
        given = {
            each.name.value: graphql.value_from_ast_untyped(each.value, variables) for each in field.arguments or ()
        }
        arguments = {name: argument for name, argument in given.items() if argument is not graphql.Undefined}
        return select(value(**arguments) if callable(value) else value, field.selection_set)

    return select(root, _read(query)[0].selection_set)
