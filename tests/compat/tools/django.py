"""Django lists directories for commands, migrations and static files, and goes by files' times."""

REQUIREMENTS = ["django", "djangorestframework"]
SETTINGS = """
    from shop.settings import *

    INSTALLED_APPS += ["rest_framework"]
    STATIC_ROOT = "static"
    """


def use(user):
    user.write({"deployed.py": SETTINGS})
    user.run("django-admin startproject shop .")
    user.look_at("manage.py", "shop.settings")
    collect = "python manage.py collectstatic --noinput --settings deployed"
    user.run(collect, "static files copied")
    user.look_at("static/**/*", "DJANGO Admin styles")
    user.run(collect, "\n0 static files copied", warm=True)
    user.run("./manage.py migrate", "Applying auth.0001_initial... OK")
