/* Loads and starts COM. */
#include "system/windows/com.h"

#define FIND(com, library, name) LOAD_FUNCTION((com)->name, library, #name)

HRESULT com_start(struct com *com)
{
    HMODULE ole = LoadLibraryExW(L"ole32.dll", NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    HMODULE automation = LoadLibraryExW(L"oleaut32.dll", NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    bool is_loaded = ole != NULL && automation != NULL && FIND(com, ole, CoInitializeEx) &&
                     FIND(com, ole, CoUninitialize) && FIND(com, ole, CoCreateInstance) &&
                     FIND(com, ole, CoSetProxyBlanket) && FIND(com, automation, SysAllocString) &&
                     FIND(com, automation, SysFreeString) && FIND(com, automation, VariantClear);
    return is_loaded ? com->CoInitializeEx(NULL, COINIT_MULTITHREADED) : E_FAIL;
}
