"""cuda-pathfinder searches site-packages for NVIDIA's libraries and headers. It needs no GPU."""

REQUIREMENTS = ["cuda-pathfinder", "nvidia-cuda-runtime-cu12"]
FIND = "python -c 'from cuda.pathfinder import *; print({})'"


def use(user):
    user.run(FIND.format('load_nvidia_dynamic_lib("cudart").abs_path'), "lib/libcudart.so.12")
    user.run(FIND.format('find_nvidia_header_directory("cudart")'), "cuda_runtime/include")
