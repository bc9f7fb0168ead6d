modcast_library(server/listen server/services third_party::event)
modcast_embed(server/web/style.inc style.css)
