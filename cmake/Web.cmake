# Embeds the dashboard, its plot library and that library's licence in the program.
find_file(DYGRAPHS_SCRIPT dygraph.min.js PATHS /usr/share/javascript/dygraphs REQUIRED)
find_file(DYGRAPHS_LICENCE copyright PATHS /usr/share/doc/libjs-dygraphs NO_DEFAULT_PATH REQUIRED)
configure_file(${DYGRAPHS_SCRIPT} web/dygraph.min.js COPYONLY)
configure_file(${DYGRAPHS_LICENCE} web/dygraphs-licence.txt COPYONLY)

file(GLOB PAGE_FILES CONFIGURE_DEPENDS web/*.html web/*.css web/*.js web/*.svg)
embed(DASHBOARD_FILES ${PAGE_FILES} ${PROJECT_BINARY_DIR}/web/dygraph.min.js
      ${PROJECT_BINARY_DIR}/web/dygraphs-licence.txt)
