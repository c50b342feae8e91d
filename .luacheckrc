-- The scripts run in Valkey or Redis: Lua 5.1, with these names provided.
std = "lua51"
read_globals = { "redis", "cmsgpack", "ARGV" }
max_line_length = 100
