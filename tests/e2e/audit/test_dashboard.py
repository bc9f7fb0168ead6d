"""What `modcast-server --http` serves, to a browser and to other programs."""

import http.client
import os
import re
import shutil
import ssl
from urllib.parse import urlencode, urlsplit

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.e2e.audit.tools import HOSTILE, ago
from tests.e2e.harness import Server, wait_until
from tests.e2e.server.tools import make_certificate

pytestmark = pytest.mark.xdist_group("browser")

PAGES = [
    "/",
    "/fleet",
    "/audit",
    "/diff?old=main&new=main",
    "/channel?name=main",
    "/release?ref=main",
    "/release?ref=main&path=shop/tax.py",
]
BROWSER_FLAGS = [
    "--headless=new",
    "--window-size=1280,900",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def start_dashboard(directory, *flags):
    server = Server(directory, "--http", "127.0.0.1:0", *flags).start()
    server.url = re.search(r"dashboard at (\S+)", server.log.read_text())[1]
    return server


@pytest.fixture
def server(tmp_path):
    server = start_dashboard(tmp_path / "server")
    yield server
    server.stop()


def start_chromium():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in BROWSER_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


class Browser:
    def __init__(self, driver, server):
        self.driver = driver
        self.server = server

    def open(self, target):
        self.driver.get(self.server.url + target)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.driver.execute_script(script, selector)

    def column(self, heading):
        return self.texts(f"td:nth-child({self.texts('th').index(heading) + 1})")

    def click(self, text):
        """Press a link or a button, and wait for the page that it leads to."""
        self.driver.execute_script("window.left = true")
        self.driver.find_element(By.XPATH, f"(//a|//button)[.='{text}']").click()
        script = "return !window.left && document.readyState == 'complete'"
        wait_until(lambda: self.driver.execute_script(script), "the next page is there")

    def submit(self, button, **fields):
        for name, value in fields.items():
            self.driver.find_element(By.NAME, name).send_keys(value)
        self.click(button)

    def sign_in(self, target):
        self.open(target)
        self.submit("Sign in", token=self.server.token)


@pytest.fixture
def browser(chromium, server):
    return Browser(chromium, server)


def request(server, target, token=None, *, form=None, cookie=None, tls=None):
    """Return the response, with its body as `text`."""
    address = urlsplit(server.url).netloc
    connection = (
        http.client.HTTPSConnection(address, context=tls)
        if tls
        else http.client.HTTPConnection(address)
    )
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    headers |= {"Cookie": cookie} if cookie else {}
    connection.request("GET" if form is None else "POST", target, urlencode(form or {}), headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def publish_shop(host):
    files = {"shop/__init__.py": "", "shop/logo.png": b"\0\1"}
    return [
        host.publish(files | {"shop/tax.py": f"# <b>Tax</b>\nRATE = {n}\n"}, "-m", f"Rate {n}")[
            "release"
        ]
        for n in (19, 21)
    ]


def test_signing_in_returns_to_a_shared_link(browser, server, teller):
    wanted = {"modules": ["a", "a.b", "c", "d"], "host": "web 1", "detail": "a note"}
    teller.tell(wanted, {"modules": ["c"]})
    link = "/audit?module=a.%2A&host=web%201"
    browser.open(link)
    browser.submit("Sign in", token="wrong")
    assert browser.texts("h1") == ["Sign in"]
    assert browser.texts(".problem")
    browser.submit("Sign in", token=server.token)
    assert browser.driver.current_url == server.url + link
    assert browser.column("Host") == ["web 1"]
    assert browser.texts("summary") == ["a.b"]
    assert browser.column("What")[0].endswith("a, a.b, c, d a note")
    cookie = browser.driver.get_cookie("modcast_session")
    assert cookie["httpOnly"] and server.token not in cookie["value"]
    stolen = f"modcast_session={cookie['value']}"
    assert request(server, "/", cookie=stolen).status == 200
    browser.click("Sign out")
    assert browser.texts("h1") == ["Sign in"]
    assert request(server, "/", cookie=stolen).status == 401


def test_from_a_channel_to_its_changes_and_its_source(browser, host):
    old, new = publish_shop(host)
    browser.sign_in("/")
    browser.click("main")
    assert browser.column("Message") == ["Rate 21", "Rate 19"]
    assert browser.column("Release") == [new[:12], old[:12]]
    browser.click("changes")
    assert browser.texts(".removed") + browser.texts(".added") == ["-RATE = 19", "+RATE = 21"]
    browser.click("Overview")
    browser.click(new[:12])
    browser.click("shop")
    assert browser.column("Name") == ["__init__.py", "logo.png", "tax.py"]
    browser.click("tax.py")
    assert browser.texts(".source code") == ["# <b>Tax</b>", "RATE = 21"]
    browser.click("Who used this file")
    wait_until(
        lambda: browser.driver.refresh() or "dashboard" in " ".join(browser.texts("td")),
        "reading the source is on the record",
    )


def test_the_chart_and_the_fleet(browser, host, teller):
    old, new = publish_shop(host)
    process = {"ref": "main", "modules": ["shop", "shop.tax"]}
    teller.tell(
        process | {"release": old, "process": b"1", "host": "web-1", "time": ago(5 * 3600)},
        *[process | {"release": new, "process": b"2", "host": "web-2", "time": ago(600)}] * 3,
    )

    def bars():
        return [title.partition("UTC: ")[2] for title in browser.texts(".chart rect title")]

    browser.sign_in("/")
    assert bars() == [f"6 from {new[:12]}"]
    assert "1 of 2" in browser.column("Up to date")[0]
    browser.click("24h")
    assert bars() == [f"2 from {old[:12]}", f"6 from {new[:12]}"]
    small, large = (r.rect for r in browser.driver.find_elements(By.CSS_SELECTOR, ".chart rect"))
    assert large["height"] == pytest.approx(3 * small["height"], abs=2)
    browser.click("Fleet")
    assert browser.texts("section:nth-of-type(2) .badge") == ["behind", "running"]
    browser.submit("Filter", release=old[:12])
    assert browser.texts("section:nth-of-type(2) td:first-child") == ["web-1"]


def test_search_pages_through_every_match(browser, teller):
    teller.tell(*({"user": f"u{i}", "modules": ["ab"[i % 2]]} for i in range(460)))
    browser.sign_in("/audit")
    browser.submit("Search", module="a")
    found = browser.column("Who")
    while "Older records" in browser.texts("a"):
        browser.click("Older records")
        found += browser.column("Who")
    assert found == [f"u{i} (admin)" for i in range(458, -1, -2)]
    browser.submit("Search", since="lately")
    assert "'lately' is not a time" in browser.texts(".problem")[0]


def test_hostile_names_stay_text(browser, host, teller):
    markup = HOSTILE[4]
    name = "<img src=x>.txt"
    for i in range(2):
        host.publish({"shop/__init__.py": "", f"shop/{name}": f"{markup}{i}"}, "-m", markup)
    for text in HOSTILE:
        told = dict.fromkeys(["host", "user", "program", "ref", "detail"], text)
        teller.tell(told | {"kind": "swap-failed", "modules": [text], "process": text.encode()[:9]})
    browser.sign_in("/")
    for path, query in [
        ("/", {}),
        ("/fleet", {"host": markup}),
        ("/audit", {"host": markup}),
        ("/audit", {"since": markup}),
        ("/channel", {"name": "main"}),
        ("/channel", {"name": markup}),
        ("/release", {"ref": "main", "path": f"shop/{name}"}),
        ("/diff", {"old": "main@1", "new": "main"}),
    ]:
        browser.open(f"{path}?{urlencode(query)}")
        assert markup in browser.texts("main")[0], path
        assert browser.texts("img, script") == []


def test_both_colour_schemes_fit_a_narrow_window(browser, host):
    publish_shop(host)
    browser.sign_in("/")
    run, send = browser.driver.execute_script, browser.driver.execute_cdp_cmd
    phone = {"width": 400, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    send("Emulation.setDeviceMetricsOverride", phone)
    for scheme in ["dark", "light"]:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        send("Emulation.setEmulatedMedia", {"features": features})
        colour = run("return getComputedStyle(document.body).backgroundColor")
        assert (int(re.search(r"\d+", colour)[0]) < 128) == (scheme == "dark")
    widths = {}
    for page in PAGES:
        browser.open(page)
        widths[page] = run("return document.documentElement.scrollWidth")
    send("Emulation.clearDeviceMetricsOverride", {})
    assert max(widths.values()) <= phone["width"], widths


def test_no_page_without_a_token(host, server):
    _, release = publish_shop(host)
    for page in [*PAGES, "/metrics"]:
        for credentials in [{}, {"token": "wrong"}, {"cookie": f"modcast_session={server.token}"}]:
            response = request(server, page, **credentials)
            assert response.status == 401
            assert release[:12] not in response.text and "RATE" not in response.text
        response = request(server, page, server.token)
        assert response.status == 200
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    wait_until(lambda: host.reports("audit", "--kind", "denied"), "the refusals are recorded")


def test_bad_requests(host, server):
    publish_shop(host)
    expected = {
        "/absent": 404,
        "/channel?name=absent": 404,
        "/channel": 400,
        "/channel?name=main&from=-1": 200,
        "/release?ref=main&path=absent": 404,
        "/release?ref=main&path=../../modcast.db": 400,
        "/release?ref=main&path=shop/logo.png": 200,
        "/diff?old=main&new=absent": 404,
        "/?range=ever": 400,
        "/audit?host=%ff": 400,
        "/audit?host=%00": 400,
        "/audit?kind=nothing": 400,
        "/audit?kind=nothing&flag": 400,
        "/audit?flag&&kind=nothing": 400,
    }
    assert {page: request(server, page, server.token).status for page in expected} == expected
    assert request(server, "/", server.token, form={}).status == 405
    for target in ["//other.invalid", "/\\other.invalid", "https://other.invalid", "/\r\nX: 1"]:
        response = request(server, "/sign-in", form={"token": server.token, "next": target})
        assert response.headers["Location"] == "/"


def test_health_and_metrics(host, server, teller):
    assert request(server, "/healthz").text == "ok\n"
    _, release = publish_shop(host)
    teller.tell(*({"ref": t, "process": t.encode()[:9], "release": release} for t in HOSTILE))
    teller.tell({"ref": "main", "process": b"p", "release": release})
    lines = request(server, "/metrics", server.token).text.removesuffix("\n").split("\n")
    label = r'\w+="(?:[^"\\\x00-\x1f\x7f-\x9f]|\\[\\"n])*"'
    for line in lines:
        assert re.fullmatch(rf"# .*|modcast_\w+(\{{{label}(,{label})*\}})? [-+.e\d]+", line)
    samples = dict(line.rsplit(" ", 1) for line in lines if line[0] != "#")
    assert samples['modcast_channel_generation{channel="main"}'] == "2"
    assert samples['modcast_calls_total{method="Report",code="OK"}'] == "2"
    assert samples[f'modcast_processes{{ref="main",release="{release[:12]}"}}'] == "1"
    assert sum(name.startswith("modcast_processes{") for name in samples) == len(HOSTILE) + 1


def test_tls(host, tmp_path):
    certificate, key = make_certificate(host, "dashboard")
    server = start_dashboard(tmp_path / "tls", "--tls-cert", certificate, "--tls-key", key)
    try:
        trusting = ssl.create_default_context(cafile=certificate)
        response = request(server, "/sign-in", form={"token": server.token}, tls=trusting)
        assert response.headers["Set-Cookie"].endswith("; Secure")
        with pytest.raises((ConnectionError, http.client.HTTPException)):
            request(server, "/healthz")
        assert request(server, "/", server.token, tls=trusting).status == 200
    finally:
        server.stop()
