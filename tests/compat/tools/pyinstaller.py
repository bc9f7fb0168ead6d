"""PyInstaller collects modules, data and libraries into a program that needs no environment."""

REQUIREMENTS = ["pyinstaller", "certifi", "markupsafe"]
PROGRAM = """
    import certifi, markupsafe._speedups
    print(markupsafe.escape("<frozen>"), certifi.contents().count("BEGIN CERTIFICATE") > 0)
    """


def use(user):
    user.write({"shop.py": PROGRAM})
    user.run("pyinstaller --log-level ERROR shop.py")
    user.look_at("dist/shop/_internal/*/*.pem", "BEGIN CERTIFICATE")
    user.run("dist/shop/shop", "&lt;frozen&gt; True")
