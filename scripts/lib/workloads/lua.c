/* Runs lua.lua from the current folder, without the libraries that reach the system. */
#include <stdio.h>

#include "lauxlib.h"
#include "lualib.h"

int main(void) {
    static const luaL_Reg libraries[] = {
        {"_G", luaopen_base},       {"coroutine", luaopen_coroutine}, {"debug", luaopen_debug},
        {"math", luaopen_math},     {"string", luaopen_string},       {"table", luaopen_table},
        {"utf8", luaopen_utf8},
    };
    lua_State *state = luaL_newstate();
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        luaL_requiref(state, libraries[i].name, libraries[i].func, 1);
        lua_pop(state, 1);
    }
    int failed = luaL_dofile(state, "lua.lua");
    if (failed)
        puts(lua_tostring(state, -1));
    lua_close(state);
    return failed;
}
