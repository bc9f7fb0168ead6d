modcast_library(release server/sql)
file(GLOB migrations CONFIGURE_DEPENDS migrations/*.sql)
modcast_embed(server/store/migrations.inc ${migrations})
