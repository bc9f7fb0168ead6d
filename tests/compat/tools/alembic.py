"""Alembic lists and copies its templates, and the user then edits the copies."""

REQUIREMENTS = ["alembic"]
EDIT = """
    import pathlib

    def replace(pattern, old, new):
        (file,) = pathlib.Path().glob(pattern)
        file.write_text(file.read_text().replace(old, new, 1))

    replace("alembic.ini", "driver://user:pass@localhost/dbname", "sqlite:///shop.db")
    create = "op.create_table('orders', sa.Column('id', sa.Integer))"
    replace("migrations/versions/*.py", "pass", create)
    """
TABLES = """
    from sqlalchemy import create_engine, inspect
    print(inspect(create_engine("sqlite:///shop.db")).get_table_names())
    """


def use(user):
    user.write({"edit.py": EDIT, "tables.py": TABLES})
    user.run("alembic --quiet init migrations")
    user.look_at("migrations/*", "run_migrations_online")
    user.run("alembic revision --rev-id first --message orders", "first_orders.py")
    user.run("python edit.py")
    user.run("alembic upgrade head", "Running upgrade  -> first")
    user.run("python tables.py", "'orders'")
