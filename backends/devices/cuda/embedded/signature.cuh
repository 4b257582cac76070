/* Appended to a kernel's source. The mangled name of strideck_signature<...> then spells out the
 * kernel's parameters, one integer each: size * 64 + kind of pointee * 8 + kind (sd_slot_kind). */
namespace strideck_probe {
template <class T> struct kind { enum { is = 3, size = 0 }; };
template <class T> struct kind<const T> : kind<T> {};
template <class T> struct kind<volatile T> : kind<T> {};
template <class T> struct kind<const volatile T> : kind<T> {};
#define STRIDECK_KIND(type, code) template <> struct kind<type> { enum { is = code, size = sizeof(type) }; };
STRIDECK_KIND(bool, 1) STRIDECK_KIND(char, 1) STRIDECK_KIND(signed char, 1)
STRIDECK_KIND(unsigned char, 1) STRIDECK_KIND(short, 1) STRIDECK_KIND(unsigned short, 1)
STRIDECK_KIND(int, 1) STRIDECK_KIND(unsigned, 1) STRIDECK_KIND(long, 1)
STRIDECK_KIND(unsigned long, 1) STRIDECK_KIND(long long, 1) STRIDECK_KIND(unsigned long long, 1)
STRIDECK_KIND(float, 2) STRIDECK_KIND(double, 2)
template <class T> struct code { enum { is = (int)sizeof(T) * 64 + kind<T>::is }; };
template <class T> struct code<T *> { enum { is = kind<T>::size * 64 + kind<T>::is * 8 + 4 }; };
template <class T> struct code<T *__restrict__> : code<T *> {};
template <int...> struct codes {};
template <class... Parameters> __device__ codes<code<Parameters>::is...> of(void (*)(Parameters...));
} // namespace strideck_probe
template <class Codes> __global__ void strideck_signature() {}
