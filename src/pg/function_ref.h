// A reference to something callable. Unlike std::function it is plain data, so a longjmp may pass
// over it. For parameters only: it does not keep a temporary alive.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace strata::pg {

template <typename Signature>
class FunctionRef;

template <typename Result, typename... Args>
class FunctionRef<Result(Args...)> {
public:
    template <typename Callable>
    FunctionRef(const Callable& callable) // NOLINT(google-explicit-constructor)
        : callable_(std::addressof(callable)),
          invoke_([](const void* target, Args... args) -> Result {
              return (*static_cast<const Callable*>(target))(std::forward<Args>(args)...);
          }) {}

    Result operator()(Args... args) const {
        return invoke_(callable_, std::forward<Args>(args)...);
    }

private:
    const void* callable_;
    Result (*invoke_)(const void*, Args...);
};

using Body = FunctionRef<void()>;

} // namespace strata::pg
