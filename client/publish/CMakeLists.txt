modcast_library(client/launch client/remote third_party::zlib)
modcast_embed(client/publish/compile_worker.inc compile_worker.py)
