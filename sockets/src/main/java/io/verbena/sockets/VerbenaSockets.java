package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.PrintStream;
import java.nio.channels.spi.SelectorProvider;
import java.util.Map;
import java.util.Objects;
import javax.net.ServerSocketFactory;
import javax.net.SocketFactory;
import org.jspecify.annotations.Nullable;

/**
 * Verbena's sockets for a program that runs without the agent, and the counters with or without it. The sockets behave as the
 * JDK's do, and a connection leaves TCP if its other end has them too. The {@code VERBENA_*} variables configure them, and the
 * first call throws {@link IllegalArgumentException} if one of those cannot be read.
 */
public final class VerbenaSockets {
    /** Programs choose their logging as they start, and the JDK's management classes would make that choice for them. */
    private static final long REGISTRATION_DELAY_SECONDS = 3;

    /** The counters for JMX, under the name {@code io.verbena.sockets:type=Counters}. */
    public interface CountersMXBean {
        Map<String, Long> getCounters();
    }

    /** The JDK's hooks hold for the whole JVM, and so does what stands behind them. */
    private static @Nullable SocketUpgrader upgrader;

    private static final PrintStream STANDARD_ERROR = System.err;

    private VerbenaSockets() {}

    /** Returns the provider of channels and selectors. Its channels cannot be registered with the JDK's selectors. */
    public static SelectorProvider selectorProvider() {
        return new VerbenaSelectorProvider(upgrader());
    }

    public static SocketFactory socketFactory() {
        return new VerbenaSocketFactory(upgrader());
    }

    public static ServerSocketFactory serverSocketFactory() {
        return new VerbenaServerSocketFactory(upgrader());
    }

    /** Returns the present values of this process's counters, by name. */
    public static Map<String, Long> counters() {
        return upgrader().counters.snapshot();
    }

    static synchronized SocketUpgrader upgrader() {
        return upgrader != null ? upgrader : Objects.requireNonNull(start(JdkSockets.PUBLIC));
    }

    /** Returns null if the sockets have been started before. */
    static synchronized @Nullable SocketUpgrader start(JdkSockets jdk) {
        if (upgrader != null) return null;
        var started = new SocketUpgrader(jdk, new SocketsOptions(System.getenv()), VerbenaSockets::print);
        jdk.atExit(started::onExit);
        if (ModuleLayer.boot().findModule("java.management").isPresent()) registerOnceUsed(started);
        upgrader = started;
        return started;
    }

    private static void registerOnceUsed(SocketUpgrader started) {
        if (started.counters.opened.sum() == 0) {
            var _ = started.serverPool.schedule(() -> registerOnceUsed(started), REGISTRATION_DELAY_SECONDS, SECONDS);
            return;
        }
        CountersBean.register(started.counters);
    }

    /** The program's logging may not be set up yet, may be closed already, and may itself write to a socket. */
    static void print(String message) {
        STANDARD_ERROR.println("verbena-sockets: ".concat(message));
    }
}
