"""protoc runs in an extension module, and its C++ opens other distributions' .proto files."""

REQUIREMENTS = ["grpcio-tools", "googleapis-common-protos"]
FILES = {
    "order.proto": """
        syntax = "proto3";
        import "google/protobuf/timestamp.proto";
        import "google/type/money.proto";
        message Order {
          google.protobuf.Timestamp placed = 1;
          google.type.Money price = 2;
        }
        """,
    "order.py": "import order_pb2; print(order_pb2.Order(price={'units': 3}))",
    "generate.py": """
        import importlib.resources, sys, sysconfig
        from grpc_tools import protoc
        own = importlib.resources.files("grpc_tools") / "_proto"
        includes = [f"-I{each}" for each in (".", own, sysconfig.get_path("purelib"))]
        sys.exit(protoc.main(["protoc", *includes, "--python_out=.", "order.proto"]))
        """,
}


def use(user):
    user.write(FILES)
    user.run("python generate.py")
    user.run("python order.py", "units: 3")
