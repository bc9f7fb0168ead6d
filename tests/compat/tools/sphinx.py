"""Sphinx copies a theme's files over its earlier copies, and rebuilds by the templates' times."""

REQUIREMENTS = ["sphinx", "furo"]
FILES = {
    "source/conf.py": """
        extensions = ["sphinx.ext.autodoc", "sphinx.ext.viewcode"]
        html_theme = "furo"
        language = "de"
        """,
    "source/index.rst": "Title\n=====\n\n.. autofunction:: imagesize.get\n",
}


def use(user):
    user.write(FILES)
    user.run("sphinx-build --quiet source site")
    user.look_at("site/**/*.html", "Suche")
    user.run("sphinx-build source site", "0 added, 0 changed, 0 removed", warm=True)
    user.run("sphinx-build --quiet --fresh-env --write-all source site")
    user.look_at("site/_static/**/*", "furo")
