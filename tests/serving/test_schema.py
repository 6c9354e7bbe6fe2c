"""Requests generated from the OpenAPI document, valid and invalid, against the answers that it promises."""

import hypothesis
import pytest
import schemathesis
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.processes import Up

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.mark.timeout(900)
def test_no_request_gets_a_5xx_or_an_answer_outside_the_schema(tmp_path, ratings_file, films_file):
    with Up(tmp_path / "home", ratings_file, "--items", films_file) as up:
        schema = schemathesis.openapi.from_dict(up.http.get("/openapi.json").json())
        operations = [result.ok() for result in schema.get_all_operations()]
        assert len(operations) >= 15
        for operation in operations:
            # A route that takes nothing cannot be sent anything invalid.
            takes_input = len(operation.query) or len(operation.body)
            for mode in (
                schemathesis.GenerationMode if takes_input else [schemathesis.GenerationMode.POSITIVE]
            ):
                exercise(operation.as_strategy(generation_mode=mode), str(up.http.base_url))


def exercise(cases, url):
    @hypothesis.settings(max_examples=10, suppress_health_check=list(hypothesis.HealthCheck))
    @hypothesis.given(cases)
    def send(case):
        case.call_and_validate(base_url=url, checks=CHECKS, timeout=60, proxies={"http": None})

    send()
