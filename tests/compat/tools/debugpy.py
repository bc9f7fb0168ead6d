"""debugpy starts its vendored debugger by path, and steps over what is in site-packages."""

REQUIREMENTS = ["debugpy", "six"]
FILES = {
    "program.py": """\
        import six
        text = six.ensure_str(b"stepped over")
        print(text)
        """,
    "editor.py": """
        import itertools, json, os, subprocess, sys

        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        adapter = subprocess.Popen([sys.executable, "-m", "debugpy.adapter"], **pipes)
        numbers = itertools.count(1)

        def send(command, **arguments):
            request = {"type": "request", "command": command, "arguments": arguments}
            data = json.dumps(request | {"seq": next(numbers)}).encode()
            adapter.stdin.write(b"Content-Length: %d\\r\\n\\r\\n%s" % (len(data), data))
            adapter.stdin.flush()

        def receive(name):
            while True:
                length = int(adapter.stdout.readline().split()[1])
                message = json.loads(adapter.stdout.read(length + 2))
                if name in (message.get("event"), message.get("command")):
                    return message.get("body")

        program = os.path.abspath("program.py")
        send("initialize", adapterID="test", pathFormat="path", linesStartAt1=True)
        send("launch", program=program, justMyCode=sys.argv[1] == "mine")
        receive("initialized")
        send("setBreakpoints", source={"path": program}, breakpoints=[{"line": int(sys.argv[2])}])
        send("configurationDone")
        send("stepIn", threadId=receive("stopped")["threadId"])
        send("stackTrace", threadId=(thread := receive("stopped")["threadId"]))
        frame = receive("stackTrace")["stackFrames"][0]
        print("stopped in", frame["name"], frame["source"]["path"], frame["line"])
        send("setBreakpoints", source={"path": program}, breakpoints=[])
        send("continue", threadId=thread)
        receive("terminated")
        adapter.kill()
        """,
}


def use(user):
    user.write(FILES)
    user.run("python editor.py mine 1", "program.py 2")
    user.run("python editor.py mine 2", "program.py 3")
    user.run("python editor.py all 2", "stopped in ensure_str PREFIX/lib/")
