# embed(SYMBOL FILE...) adds `const struct embedded_file SYMBOL[]` to the program; see
# src/base/embedded.h. Paths are absolute. The build runs this same file as a script to write it.
function(embed symbol)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  set(output ${PROJECT_BINARY_DIR}/embedded/${symbol}.c)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} "-DFILES=${ARGN}" -DOUTPUT=${output} -P ${script}
    DEPENDS ${ARGN} ${script}
    VERBATIM)
  target_sources(core PRIVATE ${output})
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  foreach(path ${FILES})
    get_filename_component(name ${path} NAME)
    string(MAKE_C_IDENTIFIER "file_${name}" array)
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE ".." "0x\\0," bytes "${bytes}")
    string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}0};\n")
    string(APPEND rows "    {\"${name}\", {(const char *)${array}, sizeof ${array} - 1}},\n")
  endforeach()
  file(WRITE ${OUTPUT} "#include \"base/embedded.h\"\n${arrays}"
                       "const struct embedded_file ${SYMBOL}[] = {\n${rows}    {0},\n};\n")
endif()
