import json
import signal
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from helpers import launch, tiny_flags


def request(port, method, path, body=None, headers=None):
    connection = HTTPConnection("127.0.0.1", port, timeout=20)
    connection.request(method, path, body, headers or {})
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def ask(server, path, **question):
    return json.loads(request(server.server_address[1], "POST", path, json.dumps(question))[1])


def test_it_answers_only_requests_that_name_this_computer(serve, gpt):
    address, port = serve(gpt).server_address
    question = json.dumps({"run": 0, "text": "dog"})
    assert address == "127.0.0.1"
    for host in (f"localhost:{port}", f"127.0.0.1:{port}"):
        own = {"Host": host, "Origin": f"http://{host}"}
        assert "dog" in request(port, "POST", "/heard", question, own)[1]
    for headers in (
        {"Host": f"other.example:{port}"},
        {"Host": "localhost.example"},
        {"Host": ""},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
    ):
        for method, path in (("POST", "/heard"), ("GET", "/")):
            status, text = request(
                port, method, path, question if method == "POST" else None, headers
            )
            assert status == 403 and "dog" not in text


def test_it_sends_its_three_files_and_no_other(serve, gpt):
    port = serve(gpt).server_address[1]
    for path in ("/", "/play.js", "/play.css"):
        status, text = request(port, "GET", path)
        assert status == 200 and "https://" not in text
    for path in ("/server.py", "/../play/index.html", "/heard"):
        assert request(port, "GET", path)[0] == 404


def test_a_question_that_cannot_be_read_gets_a_message(serve, gpt):
    port = serve(gpt).server_address[1]
    for path, body in (("/heard", "{"), ("/heard", "[]"), ("/other", "{}")):
        assert "Reload it" in request(port, "POST", path, body)[1]
    assert "too long" in request(port, "POST", "/heard", None, {"Content-Length": "9999999"})[1]


def test_a_stage_that_has_just_finished_appears_on_reloading(babylm, serve, corpus):
    babylm("train", *tiny_flags(corpus), "--run-dir=r", "--stage=1")
    server = serve("r")
    [before] = ask(server, "/about")["runs"]
    assert before["ages"] == ["untrained", "age 1"] and "still training" in before["notes"][1]
    babylm("train", "--resume", "--run-dir=r")
    [after] = ask(server, "/about")["runs"]
    assert len(after["ages"]) == len(ask(server, "/sentence", run=0, text="hi")["rows"]) == 4
    assert len(after["notes"]) == 1 and "words of speech.csv" in after["notes"][0]


def test_a_port_in_use_or_a_missing_run_gets_a_message(babylm, serve, gpt):
    port = serve(gpt).server_address[1]
    assert f"Port {port} is in use" in babylm("play", gpt, "--port", port, status=2).err
    assert "no port 70000" in babylm("play", gpt, "--port", 70000, status=2).err
    assert "There is no run" in babylm("play", status=2).err


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It sends a signal.")
def test_the_command_prints_its_address_and_stops_quietly(run):
    with launch("-m", "babylm", "play", "--port", 0, "--no-browser") as process:
        try:
            address = next(line for line in process.stdout if line.startswith("http"))
            assert request(urlsplit(address).port, "GET", "/")[0] == 200
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 0 and "Traceback" not in process.stdout.read()
        finally:
            process.kill()
