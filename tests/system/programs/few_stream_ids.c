/* Preloaded: each HTTP/2 connection to a service starts with only its last five stream ids left. */
#include <dlfcn.h>
#include <nghttp2/nghttp2.h>

int nghttp2_session_client_new3(nghttp2_session **session_ptr,
                                const nghttp2_session_callbacks *callbacks, void *user_data,
                                const nghttp2_option *option, nghttp2_mem *mem)
{
    auto real = (typeof(&nghttp2_session_client_new3))dlsym(RTLD_NEXT, __func__);
    int error = real(session_ptr, callbacks, user_data, option, mem);
    return error != 0 ? error : nghttp2_session_set_next_stream_id(*session_ptr, INT32_MAX - 8);
}
