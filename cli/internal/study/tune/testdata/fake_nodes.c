/* fake_nodes: link this with wire.c, and UCC takes every RANKS_PER_NODE ranks for a node.
 * It also takes them for bound to no socket, from which it would derive its radices. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <ucc/api/ucc.h>

ucc_status_t ucc_context_create(ucc_lib_h lib, const ucc_context_params_t *params, const ucc_context_config_h config,
                                ucc_context_h *context) {
    __typeof__(ucc_context_create) *real = dlsym(RTLD_NEXT, "ucc_context_create");
    uint64_t *host = dlsym(RTLD_DEFAULT, "ucc_local_proc"); /* the host's id, and then the socket's */
    const char *ppn = getenv("RANKS_PER_NODE");
    *host = 1 + params->oob.oob_ep / atoi(ppn);
    *(uint8_t *)(host + 1) = UINT8_MAX;
    return real(lib, params, config, context);
}
