package io.verbena.netty;

import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import java.lang.reflect.Method;
import java.time.Duration;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.InvocationInterceptor;
import org.junit.jupiter.api.extension.ReflectiveInvocationContext;

/**
 * Fails a test that hangs. It stands in for JUnit's timeouts, which this module switches off because Netty's own tests
 * allow themselves as little as 3 s.
 */
final class TimeoutExtension implements InvocationInterceptor {
    private static final Duration LIMIT = Duration.ofMinutes(2);

    @Override
    public void interceptTestMethod(
            Invocation<Void> test, ReflectiveInvocationContext<Method> method, ExtensionContext context) {
        assertTimeoutPreemptively(LIMIT, test::proceed);
    }

    @Override
    public void interceptTestTemplateMethod(
            Invocation<Void> test, ReflectiveInvocationContext<Method> method, ExtensionContext context) {
        interceptTestMethod(test, method, context);
    }
}
