"""Jupyter finds kernels, templates, extensions and their settings in PREFIX/share and etc."""

import json

REQUIREMENTS = ["jupyterlab", "ipywidgets", "nbconvert"]
CELLS = [
    "import ipywidgets\nslider = ipywidgets.IntSlider(6)\nslider",
    "import sys\nprint('the answer is', slider.value * 7, 'in', sys.prefix)",
]
NOTEBOOK = {
    "nbformat": 4,
    "nbformat_minor": 5,
    "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
    "cells": [
        {"id": f"cell{number}", "cell_type": "code", "source": source}
        | {"metadata": {}, "outputs": [], "execution_count": None}
        for number, source in enumerate(CELLS)
    ],
}
# The ids of widgets are random, so the page itself differs from run to run.
READ_PAGE = """
    page = open("work.html").read()
    print([text in page for text in ("IntSliderModel", "the answer is 42", "--jp-layout-color0")])
    """
ASK_LAB = """
    import json, re, socket, subprocess, time, urllib.request

    def get(path):
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}?token=secret").read()

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    flags += ["--IdentityProvider.token=secret", "--LabApp.extension_manager=readonly"]
    lab = subprocess.Popen(["jupyter", "lab", *flags], stderr=open("lab.log", "w"))
    while lab.poll() is None and not is_listening():
        time.sleep(0.05)
    config = json.loads(re.search(rb"jupyter-config-data[^>]*>([^<]*)", get("lab"))[1])
    for each in sorted(config["federated_extensions"], key=lambda each: each["name"]):
        print(each["name"], len(get(f"lab/extensions/{each['name']}/{each['load']}")))
    print(len(json.loads(get("lab/api/settings"))["settings"]), "settings")
    lab.kill()
    """


def use(user):
    user.write({"work.ipynb": json.dumps(NOTEBOOK), "read.py": READ_PAGE, "ask.py": ASK_LAB})
    user.run("jupyter kernelspec list", "PREFIX/share/jupyter/kernels/python3")
    user.run("jupyter nbconvert --log-level=ERROR --execute --inplace work.ipynb")
    user.run("jupyter nbconvert --to markdown --stdout work.ipynb", "the answer is 42 in PREFIX")
    user.run("jupyter-nbconvert --log-level=ERROR --to html work.ipynb")
    user.run("python read.py", "[True, True, True]")
    user.run("jupyter labextension list", "@jupyter-widgets/jupyterlab-manager")
    user.run("jupyter server extension list", "jupyterlab \x1b[32menabled")
    user.run("python ask.py", "@jupyter-widgets/jupyterlab-manager")
