import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest

from plimsoll.app import App, Runtime
from plimsoll.chats.functions.offer import gather_functions
from plimsoll.core.extension_code import import_from
from plimsoll.core.folders import Folders
from plimsoll.extension import Problem
from plimsoll.options.load import LoadOptions
from tests.conftest import CACHE
from tests.functions.conftest import calls_of, question_in, reply_in
from tests.support.waiting import wait_for

SCRIPT = str(Path(__file__).with_name("local_server.py"))
LOCAL = {"command": sys.executable, "args": [SCRIPT]}
# It never answers, and heeds neither the end of its input nor SIGTERM.
DEAF = {"command": "sh", "args": ["-c", "trap '' TERM; echo $$ > pid; while :; do sleep 1; done"]}


def list_servers(folders, text):
    path = folders.extension_storage / "mcp" / "mcp.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps({"mcpServers": text}))
    return path


@contextmanager
def running(folders, servers):
    list_servers(folders, servers)
    with closing(Runtime(folders)) as runtime:
        runtime.extensions.start(["mcp"])
        assert runtime.extensions.named("mcp").problem is None
        yield runtime.extensions


def offered(extensions, name):
    return wait_for(lambda: gather_functions(extensions).functions.get(name), name)


def call(extensions, name, stop=None, **arguments):
    return offered(extensions, name).function.call(arguments, stop or threading.Event())


def notice(extensions, name):
    mine = f"The server {name} "
    return wait_for(lambda: next((n for n in extensions.named("mcp").notices if n.startswith(mine)), None))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == "zombie"
    except psutil.NoSuchProcess:
        return True


def pid_in(folder):
    return int(wait_for(lambda: (folder / "pid").exists() and (folder / "pid").read_text()))


@pytest.fixture(scope="module")
def extensions(tmp_path_factory):
    folders = Folders(tmp_path_factory.mktemp("data"), CACHE)
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        url, number = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", listener.fileno()
        with subprocess.Popen([sys.executable, SCRIPT, str(number)], pass_fds=[number]) as web:
            listener.close()
            servers = {
                "local": LOCAL | {"env": {"KEY": 7}, "autoApprove": ["add"]},
                "web": {"type": "http", "url": url, "headers": {"X-Key": "7"}},
                "absent": {"command": str(folders.data / "no-such-program")},
                "lost": {"url": f"{url}/elsewhere"},
                "vague": {},
                "resting": LOCAL | {"disabled": True},
            }
            try:
                with running(folders, servers) as extensions:
                    yield extensions
            finally:
                web.kill()


@pytest.mark.parametrize("server", ["local", "web"])
def test_a_servers_functions_work(extensions, server, tmp_path):
    add = offered(extensions, f"{server}_add")
    assert add.tool.description == "Adds two numbers." and "$comment" not in add.tool.parameters
    assert call(extensions, f"{server}_add", a=2, b=40) == "42"
    assert call(extensions, f"{server}_whoami").endswith(" 7")
    assert "Left out" in call(extensions, f"{server}_picture")
    with pytest.raises(Problem, match="Not on a Sunday"):
        call(extensions, f"{server}_refuse")
    call(extensions, f"{server}_grow")
    assert call(extensions, f"{server}_sprout") == "new"

    stop, trace = threading.Event(), tmp_path / "trace"
    with ThreadPoolExecutor() as pool:
        hanging = pool.submit(call, extensions, f"{server}_hang", stop, trace=str(trace))
        wait_for(trace.exists)
        stop.set()
        assert str(hanging.exception()) == "Stopped."
    wait_for(lambda: trace.read_text() == "cancelled")


def test_a_server_that_fails_is_named_and_the_others_go_on(extensions, tmp_path):
    assert "no-such-program cannot be run" in notice(extensions, "absent")
    assert 'either a "command" or a "url"' in notice(extensions, "vague")
    assert "Not Found" in notice(extensions, "lost")
    handle = extensions.named("mcp").handle
    handle.save_settings(call_seconds=0.2)
    with pytest.raises(Problem, match=r"local did not answer within 0\.2 seconds"):
        call(extensions, "local_hang", trace=str(tmp_path / "trace"))
    handle.save_settings(call_seconds=120)

    with pytest.raises(Problem, match=r"(?s)local is not running.*Out of cheese.*status 3"):
        call(extensions, "local_crash")
    assert call(extensions, "web_add", a=1, b=1) == "2"
    assert {name.partition("_")[0] for name in gather_functions(extensions).functions} == {"web"}
    with pytest.raises(Problem, match="server web"):
        call(extensions, "web_crash")
    assert notice(extensions, "web") and extensions.named("mcp").is_running


def test_a_server_that_hangs_is_named_and_ended(folders, tmp_path):
    folders.data.mkdir()
    folders.settings.write_text("extension_settings: {mcp: {start_seconds: 0.5}}")
    with running(folders, {"deaf": DEAF | {"cwd": str(tmp_path)}}) as extensions:
        assert "did not answer within 0.5 seconds" in notice(extensions, "deaf")
        wait_for(lambda: is_gone(pid_in(tmp_path)))


def test_a_server_ends_when_its_parent_is_killed(tmp_path):
    tether = Folders.locate().bundled_extensions / "mcp" / "tether.py"
    command = ["sh", "-c", '"$0" "$1" $$ "$2" "$3" "$4"; :', sys.executable, tether, "sh", *DEAF["args"]]
    with subprocess.Popen(command, cwd=tmp_path) as parent:
        pid = pid_in(tmp_path)
        parent.kill()
    wait_for(lambda: is_gone(pid))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"mcpServers": {,}}', "line 1 column 17"),
        ("[]", "no object mcpServers"),
        ('{"mcpServers": {"a": {"args": "x"}}}', "In the server a, args: Input should be a list"),
    ],
)
def test_a_bad_file_is_named_and_left_alone(folders, text, words):
    with running(folders, text) as extensions:
        [said] = extensions.named("mcp").notices
        assert words in said and "mcp.json" in said and not gather_functions(extensions).functions
        assert (folders.extension_storage / "mcp" / "mcp.json").read_text() == text


def test_a_notice_goes_once_its_cause_is_mended(folders):
    with running(folders, "[]") as extensions:
        mcp = extensions.named("mcp")
        servers = import_from(mcp.found.folder, "extension")._servers(mcp.handle)
        for _ in range(2):
            list_servers(folders, {"local": {}})
            servers.reload()
            assert (notice(extensions, "local"),) == mcp.notices
        list_servers(folders, {"local": LOCAL})
        servers.reload()
        assert call(extensions, "local_add", a=1, b=1) == "2" and mcp.notices == ()


def summed(a, b):
    made = {
        "name": "maths_add",
        "arguments": json.dumps({"a": a, "b": b}),
        "state": "done",
        "result": str(a + b),
    }
    reply = {"role": "assistant", "content": f"It is {a + b}.", "extras": {"rounds": [{"calls": [made]}]}}
    return [{"role": "user", "content": f"What is {a} plus {b}?"}, reply]


def test_a_real_model_calls_a_real_server_and_another_server_inherits_nothing(folders, smollm_gguf):
    entry = LOCAL | {"env": {"ONLY_ADD": "1"}}
    list_servers(folders, {"maths": entry})
    sampling = {"temperature": 0, "max_new_tokens": 60}
    with closing(App(folders, LoadOptions(threads=1, n_ctx=1024), sampling)) as app:
        app.extensions.start(["mcp"])
        app.models.load(str(smollm_gguf))
        offered(app.extensions, "maths_add")
        # A model this small calls only after it has seen itself do so.
        [chat_id] = app.chats.import_json(
            json.dumps({"messages": [*summed(2, 3), *summed(10, 7)]}).encode()
        ).chat_ids
        app.chats.send(chat_id, "What is 1200 plus 34?")
        app.functions.approvals.answer(question_in(app.chats, chat_id).ticket, approve=True, always=True)
        reply = reply_in(app.chats, chat_id)
        assert calls_of(reply)[0].result == "1234" and "1234" in reply.content

        children = psutil.Process().children(recursive=True)
        servers = [each for each in children if SCRIPT in (each.as_dict(["cmdline"])["cmdline"] or ())]
        app.extensions.switch("mcp", False)
        assert servers and all(is_gone(each.pid) for each in servers)
        list_servers(folders, {"maths": entry | {"cwd": str(folders.data)}})
        app.extensions.switch("mcp", True)
        assert app.functions.approvals.is_needed(offered(app.extensions, "maths_add"))
