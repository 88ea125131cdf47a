//! HTTP requests that tests and probes make, sent to both sides.

use serde_json::json;

use crate::support::*;

const FLASK: &str = "\
from flask import Flask, abort, request

app = Flask(__name__)


@app.post('/orders')
def order():
    if 'Authorization' not in request.headers:
        abort(401)
    return {'total': request.json['count'] * 5, 'free': request.json['count'] >= 10}
";
const FASTAPI: &str = "\
import uuid

from fastapi import FastAPI

api = FastAPI()


@api.get('/carts/{number}')
def cart(number: int):
    return {'id': uuid.uuid4().hex, 'number': number}
";
const DJANGO: &str = "\
import functools

import django
from django.conf import settings
from django.http import HttpResponse
from django.urls import path

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=['*'])
django.setup()


def staff_only(view):
    return functools.wraps(view)(lambda request: view(request) if request.COOKIES else HttpResponse(status=403))


@staff_only
def report(request):
    return HttpResponse('figures')


urlpatterns = [path('report', report)]
";
const TESTS: &str = "\
from django.test import Client
from fastapi.testclient import TestClient

import carts, orders, reports


def test_order():
    assert orders.app.test_client().post('/orders', json={'count': 2}, headers={'Authorization': 'a'}).json['total'] == 10


def test_cart():
    assert TestClient(carts.api).get('/carts/7').status_code == 200


def test_report():
    assert Client(HTTP_COOKIE='session=1').get('/report').status_code == 200
";

#[test]
fn pythons_test_clients() {
    let needs = ("requirements.txt", "django\nfastapi\nflask\nhttpx\npytest\n");
    let repo = Repo::new(&[
        needs,
        ("orders.py", FLASK),
        ("carts.py", FASTAPI),
        ("reports.py", DJANGO),
        ("test_all.py", TESTS),
    ]);
    let differs =
        |path, old, new, texts: &[&str]| repo.edit(path, old, new).check().is("review").finds("difference", texts);
    differs("orders.py", ">= 10", "> 10", &[r#"POST /orders {"count":10}"#, r#""free": true"#, "orders.py:10"]);
    differs("carts.py", "'number': n", "'no': n", &["GET /carts/7: body.no"]);
    differs("reports.py", "@staff_only\n", "", &["GET /report without credentials: status   was 403, now 200"]);
    let same = repo.edit("carts.py", "uuid4().hex", "uuid1().hex").check().passes_quietly();
    assert!(same.0["comparison"]["requests"].as_u64().unwrap() > 1);
}

#[test]
fn a_server_in_a_node_test() {
    let app = "const app = require('express')();\n\
        const signedIn = (request, response, next) => (request.get('authorization') ? next() : response.sendStatus(401));\n\
        app.get('/report', signedIn, (request, response) => response.json({ at: Date.now(), total: 5 }));\nmodule.exports = app;\n";
    let tests = "const request = require('supertest');\n\
        it('reports', () => request(require('../app.js')).get('/report').set('authorization', 'a').expect(200));\n";
    let repo = crate::js::project(
        "mocha",
        &json!({"mocha": "11", "express": "5", "supertest": "7"}),
        tests,
        &[("app.js", app)],
    );
    repo.edit("app.js", "signedIn, (", "(")
        .check()
        .is("review")
        .finds("difference", &["without credentials", "was 401, now 200"]);
    repo.edit("app.js", "total", "sum").check().is("review").finds("difference", &["GET /report: body.sum"]);
    repo.edit("app.js", "total: 5", "total: 2 + 3").check().passes_quietly();
}

#[test]
fn a_probes_requests_are_varied_and_its_readings_count_even_if_it_fails() {
    let probe = "[[probe]]\nname = 'cart'\nsteps = [{ http = 'http://localhost:8000/cart?count=2', contains = 'VAT' }]";
    let repo = crate::services::served(&format!("{}{probe}", crate::services::WEB), &[]);
    repo.edit("server.py", "EUR", "NaN").check().is("review").finds("difference", &["the probe cart", "NaN"]);
    repo.edit("proofbox.toml", "VAT", "EUR")
        .edit("server.py", "\"EUR\"", "\"EUR\", \"empty\": self.path.endswith(\"=0\")")
        .commit();
    repo.edit("server.py", "=0", "=-1").check().is("review").finds("difference", &["GET /cart?count=", "body.empty"]);
}

#[test]
fn the_test_for_a_changed_answer_runs_under_djangos_runner() {
    let manage = "import sys, reports\nfrom django.core.management import execute_from_command_line\nexecute_from_command_line(sys.argv)\n";
    let tests = "from django.test import SimpleTestCase\n\n\nclass Report(SimpleTestCase):\n    def test_report(self):\n        \
        self.assertEqual(self.client.get('/report', HTTP_COOKIE='session=1').status_code, 200)\n";
    let repo = Repo::new(&[
        ("requirements.txt", "django\n"),
        ("manage.py", manage),
        ("reports.py", DJANGO),
        ("tests.py", tests),
    ]);
    repo.edit("reports.py", "@staff_only\n", "").check().is("review").finds("difference", &["was 403, now 200"]);
    let test = repo.proofbox(&["show", "last", "--format", "tests"]).ok();
    repo.edit("reports.py", "@staff_only\n", "").write("test_get_report.py", &test);
    let check = repo.check_with(&["--message", "Open the report to all"]);
    assert_eq!(check.is("pass").0["message"], "Open the report to all");
}
