# Installs the program, and with it the man page, the shell completions and the manual, as the
# component `program`.
include(GNUInstallDirs)
install(TARGETS keylane COMPONENT program)

# The program writes these from its own command table.
function(install_generated kind name destination)
  set(file ${PROJECT_BINARY_DIR}/generated-${kind})
  add_custom_command(OUTPUT ${file} DEPENDS keylane COMMAND keylane generate ${kind} > ${file})
  add_custom_target(generated_${kind} ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION ${destination} RENAME ${name} COMPONENT program)
endfunction()

install_generated(man keylane.1 ${CMAKE_INSTALL_MANDIR}/man1)
install_generated(bash keylane ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install_generated(zsh _keylane ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install_generated(fish keylane.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

# The program holds copies of these libraries, so their notices go wherever it does.
file(READ LICENSE NOTICES)
foreach(library dygraphs llhttp)
  string(TOUPPER ${library}_LICENCE variable)
  if(${variable})
    file(READ ${${variable}} notice)
    string(APPEND NOTICES "\n\n==== The program includes ${library}, under this notice ====\n\n"
           "${notice}")
  endif()
endforeach()
file(WRITE ${PROJECT_BINARY_DIR}/copyright "${NOTICES}")
install(FILES ${PROJECT_BINARY_DIR}/copyright TYPE DOC COMPONENT program)

install(DIRECTORY docs/ TYPE DOC COMPONENT program)
install(FILES .env.example DESTINATION ${CMAKE_INSTALL_DATADIR}/keylane RENAME example.env
        COMPONENT program)
