/* Calls STRIDECK_FUNCTION with arguments that come as bytes, and describes its parameters. C++11.
 * Where its address can be taken, each argument becomes the type of its parameter. Where it is
 * overloaded, or deduces its template's arguments, the compiler chooses by the spec's types. */
#include <cstdio>
#include <exception>
#include <new>
#include <stdint.h>
#include <type_traits>

struct __half;
struct __nv_bfloat16;
struct CUstream_st;

namespace strideck_caller {
enum { ACCEPTED, THREW, FAILED, LEFT_AN_ERROR, HAD_NO_MEMORY };
enum { INTEGER = 1, FLOAT, STRUCT, POINTER, STREAM = 6, OBJECT };
enum { F64 = 1, F32, F16, BF16 };
constexpr int code(int kind, int pointee, int dtype, int size) { return kind + 8 * pointee + 64 * dtype + 1024 * size; }

template <class T> using bare = typename std::remove_cv<typename std::remove_reference<T>::type>::type;
template <class... T> struct types {};

template <class T, bool = std::is_integral<T>::value || std::is_enum<T>::value> struct element { enum { kind = STRUCT, dtype = 0, size = 0 }; };
template <class T> struct element<T, true> { enum { kind = INTEGER, dtype = 0, size = sizeof(T) }; };
template <> struct element<double> { enum { kind = FLOAT, dtype = F64, size = 8 }; };
template <> struct element<float> { enum { kind = FLOAT, dtype = F32, size = 4 }; };
template <> struct element<__half> { enum { kind = FLOAT, dtype = F16, size = 2 }; };
template <> struct element<__nv_bfloat16> { enum { kind = FLOAT, dtype = BF16, size = 2 }; };
#if defined(__FLT16_MAX__) && !defined(__CUDACC__)
template <> struct element<_Float16> { enum { kind = FLOAT, dtype = F16, size = 2 }; };
typedef _Float16 f16;
#elif defined(__CUDACC__)
typedef __half f16;
#else
typedef uint16_t f16;
#endif

/* What the spec passes. `typed` is what the compiler is given to choose by. */
template <class T> struct plain { static T typed(void *bytes) { return *(T *)bytes; } };
template <int Size> struct integer {
    void *bytes;
    template <class T, class = typename std::enable_if<(int)element<T>::kind == INTEGER && sizeof(T) == Size>::type> operator T() const { return *(T *)bytes; }
    static integer typed(void *bytes) { return {bytes}; }
};
struct address {
    void *to;
    template <class T> operator T *() const { return (T *)to; }
    static address typed(void *bytes) { return {*(void **)bytes}; }
};
template <int Size> struct fields {
    void *bytes;
    template <class T, class = typename std::enable_if<std::is_class<T>::value && sizeof(T) == Size>::type> operator T &() const { return *(T *)bytes; }
    template <class T, class = typename std::enable_if<std::is_class<T>::value && sizeof(T) == Size>::type> operator T *() const { return (T *)bytes; }
    static fields typed(void *bytes) { return {bytes}; }
};

/* One parameter, given what the spec passes for it. */
template <class T, class Given> struct parameter {
    /* CUDA's 16-bit floats have copy constructors in some releases. */
    enum { is_bytes = std::is_trivially_copyable<T>::value || element<T>::size > 0 };
    enum { is = code(!is_bytes ? (int)OBJECT : std::is_class<T>::value ? (int)STRUCT : (int)element<T>::kind, 0, 0, sizeof(T)) };
    static T &from(void *&bytes) { return *(T *)bytes; }
};
template <class T, class Given> struct pointer_parameter {
    enum { is = code(std::is_same<T, CUstream_st>::value ? STREAM : POINTER, element<bare<T>>::kind, element<bare<T>>::dtype, element<bare<T>>::size) };
    static T *&from(void *&bytes) { return *(T **)bytes; }
};
template <class T, int Size> struct pointer_to_fields {
    enum { is = code(STRUCT, 0, 0, sizeof(T)) };
    static T *&from(void *&bytes) { return *(T **)&bytes; }
};
template <class T, class Given> struct parameter<T *, Given> : pointer_parameter<T, Given> {};
template <class T, int Size> struct parameter<T *, fields<Size>>
    : std::conditional<std::is_class<T>::value, pointer_to_fields<T, Size>, pointer_parameter<T, void>>::type {};

/* strideck finds this in the library's bytes: a mark, a count, and a code for each parameter. */
template <int Count, int... Codes> struct table { static const int item[3 + sizeof...(Codes)]; };
template <int Count, int... Codes> const int table<Count, Codes...>::item[3 + sizeof...(Codes)] = {STRIDECK_MARK, Count, Codes...};

template <class Tag, class Result, class... P> types<P...> parameters_of(Tag, Result (*)(P...));
struct chosen_by_the_compiler {};
} // namespace strideck_caller

/* These name the function, so they stand where the user's own code would. */
template <class Tag> auto strideck_parameters(Tag tag, int) -> decltype(strideck_caller::parameters_of(tag, STRIDECK_FUNCTION));
template <class Tag> strideck_caller::chosen_by_the_compiler strideck_parameters(Tag, long);
template <class... A> auto strideck_takes(int, A &&...a) -> decltype(STRIDECK_FUNCTION(static_cast<A &&>(a)...), std::true_type());
template <class... A> std::false_type strideck_takes(long, A &&...);
template <class Reader, class... A> void strideck_invoke(Reader &&reader, A &&...a) { (void)(STRIDECK_FUNCTION(static_cast<A &&>(a)...), reader); }

namespace strideck_caller {
/* `result, reader` keeps the result, unless it is void. */
struct reader {
    void *store;
    int outcome;
    char *why;
    int room;
    bool has_read;
    template <class T> void read(const T &result) {
        has_read = true;
#if defined(STRIDECK_STORES) && defined(__CUDACC__)
        const STRIDECK_STORES value = result;
        cudaMemcpy(store, &value, sizeof value, cudaMemcpyDefault);
#elif defined(STRIDECK_STORES)
        *(STRIDECK_STORES *)store = result;
#elif defined(STRIDECK_SUCCESS)
        if ((long long)result == STRIDECK_SUCCESS) return;
        outcome = FAILED;
        snprintf(why, room, "it returned %lld", (long long)result);
#endif
    }
#ifdef __CUDACC__
    void read(const cudaError_t &result) { has_read = true, note(result, FAILED, "it returned the error"); }
    void note(cudaError_t error, int as, const char *what) {
        if (error == cudaSuccess || outcome != ACCEPTED) return;
        outcome = error == cudaErrorMemoryAllocation ? HAD_NO_MEMORY : as;
        snprintf(why, room, "%s: %s (CUDA error %d)", what, cudaGetErrorString(error), (int)error);
    }
#endif
    template <class T> friend void operator,(const T &result, reader &self) { self.read(result); }
};

template <class Parameters, class Given, class Paired = types<>> struct caller;
template <int At, class P, class Given> struct pair {
    enum { is = parameter<bare<P>, Given>::is };
    static P &&from(void **args) { return static_cast<P &&>(parameter<bare<P>, Given>::from(args[At])); }
};
template <int At, class Given> struct pair<At, chosen_by_the_compiler, Given> {
    static auto from(void **args) -> decltype(Given::typed(*args)) { return Given::typed(args[At]); }
};
template <class P, class... Ps, class G, class... Gs, class... Done> struct caller<types<P, Ps...>, types<G, Gs...>, types<Done...>>
    : caller<types<Ps...>, types<Gs...>, types<Done..., pair<sizeof...(Done), P, G>>> {};
template <class G, class... Gs, class... Done> struct caller<chosen_by_the_compiler, types<G, Gs...>, types<Done...>>
    : caller<chosen_by_the_compiler, types<Gs...>, types<Done..., pair<sizeof...(Done), chosen_by_the_compiler, G>>> {};
template <class... Done> struct caller<chosen_by_the_compiler, types<>, types<Done...>> : table<-1> {
    static void call(reader &r, void **args) { strideck_invoke(r, Done::from(args)...); }
};
/* Too many arguments. */
template <class G, class... Gs, class... Done> struct caller<types<>, types<G, Gs...>, types<Done...>> : table<sizeof...(Done)> {
    static void call(reader &, void **) {}
};
/* The parameters that are left may have defaults. */
template <class... Left, class... Done> struct caller<types<Left...>, types<>, types<Done...>>
    : table<sizeof...(Done) + (decltype(strideck_takes(0, Done::from(nullptr)...))::value ? 0 : sizeof...(Left)), Done::is...> {
    static void call(reader &r, void **args, std::true_type) { strideck_invoke(r, Done::from(args)...); }
    static void call(reader &, void **, std::false_type) {}
    static void call(reader &r, void **args) {
        call(r, args, std::integral_constant<bool, sizeof...(Left) == 0 || decltype(strideck_takes(0, Done::from(args)...))::value>());
    }
};
typedef caller<decltype(strideck_parameters(0, 0)), types<STRIDECK_GIVEN>> the_caller;
} // namespace strideck_caller

extern "C" __attribute__((visibility("default"))) const int *strideck_signature() { return strideck_caller::the_caller::item; }

extern "C" __attribute__((visibility("default"))) int strideck_call(void **args, void *store, char *why, int room) {
    using namespace strideck_caller;
    strideck_caller::reader r = {store, strideck_caller::ACCEPTED, why, room, false};
#ifdef __CUDACC__
    cudaGetLastError();
#endif
#if defined(__cpp_exceptions) || defined(__EXCEPTIONS)
    try {
        the_caller::call(r, args);
    } catch (const std::bad_alloc &) {
        return strideck_caller::HAD_NO_MEMORY;
    } catch (const std::exception &thrown) {
        snprintf(why, room, "it threw: %s", thrown.what());
        return strideck_caller::THREW;
    } catch (...) {
        snprintf(why, room, "it threw an exception");
        return strideck_caller::THREW;
    }
#else
    the_caller::call(r, args);
#endif
#ifdef __CUDACC__
    r.note(cudaGetLastError(), strideck_caller::LEFT_AN_ERROR, "a launch was refused");
#endif
#if defined(STRIDECK_STORES) || defined(STRIDECK_SUCCESS)
    if (!r.has_read) return -1;
#endif
    return r.outcome;
}
