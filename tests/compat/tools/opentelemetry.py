"""OpenTelemetry's wrapper puts its own sitecustomize first, which loads plugins by entry point."""

REQUIREMENTS = ["opentelemetry-distro", "opentelemetry-instrumentation-sqlite3"]
PROGRAM = """
    import sqlite3, subprocess, sys
    from opentelemetry import trace
    from opentelemetry.sdk.trace import export

    def describe(span):
        return f"traced {span.name} by {span.instrumentation_scope.name}\\n"

    exporter = export.ConsoleSpanExporter(formatter=describe)
    trace.get_tracer_provider().add_span_processor(export.SimpleSpanProcessor(exporter))
    sqlite3.connect(":memory:").cursor().execute("SELECT 1")
    child = "import wrapt; print(wrapt.__file__)"
    subprocess.run([sys.executable, "-c", child], check=True)
    """
NO_EXPORTERS = {f"OTEL_{signal}_EXPORTER": "none" for signal in ("TRACES", "METRICS", "LOGS")}


def use(user):
    user.write({"app.py": PROGRAM})
    traced = "traced SELECT by opentelemetry.instrumentation.sqlite3"
    user.run("opentelemetry-instrument python app.py", traced, env=NO_EXPORTERS)
