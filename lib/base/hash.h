/* xxHash, as all of the library includes it. Where libxxhash can choose the widest vectors that the
 * processor has, its second header sends the XXH3 calls that way. The hashes are the same. */
#ifndef FABSYNC_BASE_HASH_H
#define FABSYNC_BASE_HASH_H

#include <xxhash.h>

#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#endif
