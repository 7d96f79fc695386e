package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.connection.ListenerKind;
import io.verbena.internal.linux.Errno;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.linux.SystemCallException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.UUID;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** What all sockets of a process share. It hears of each listener and connection, and begins their upgrades. Thread-safe. */
final class SocketUpgrader implements AutoCloseable {
    private static final long QUIET_NANOS = MILLISECONDS.toNanos(250);
    private static final int MAX_QUIET_CHECKS = 120;
    private static final int THREADS = 4;
    private static final int MAX_WAITING_REQUESTS = 256;

    /** Reads the first message of a channel. */
    @FunctionalInterface
    interface FirstMessage {
        /** Returns null if the request was no claim, and has been answered. */
        @Nullable
        UpgradeMessage receive() throws UpgradeFailure, IOException;
    }

    final JdkSockets jdk;
    final SocketsOptions options;
    final SocketCounters counters = new SocketCounters();
    final UpgradeLog log;
    final AcceptedConnections accepted = new AcceptedConnections();
    final StreamConnector streams = new StreamConnector(this);

    // The two roles have a pool each, because a program may connect to itself.
    final ScheduledThreadPoolExecutor clientPool = BackgroundThreads.newPool("client", THREADS);
    final ScheduledThreadPoolExecutor serverPool = BackgroundThreads.newPool("server", THREADS);

    private final Semaphore requests = new Semaphore(MAX_WAITING_REQUESTS);
    private @Nullable UpgradeListeners listeners;
    private @Nullable RingMonitor ringMonitor;

    SocketUpgrader(JdkSockets jdk, SocketsOptions options, Consumer<String> logLines) {
        this.jdk = jdk;
        this.options = options;
        this.log = new UpgradeLog(options.logLevel, counters, logLines);
        // The JDK links the first system call slowly, which the program's first connection must not wait for.
        var _ = ListenerKind.SOCKETS.find(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
    }

    /** Returns the action that tells of the listener's close. Run it once. */
    Runnable onListening(InetSocketAddress address) {
        if (!Linux.IS_SUPPORTED || !options.includesPort(address.getPort())) return () -> {};
        try {
            return listeners().add(address);
        } catch (SystemCallException failure) {
            String why = failure.errno() == Errno.EADDRINUSE ? "another process shares it" : failure.getMessage();
            if (options.logLevel != UpgradeLog.Level.OFF)
                log.warn("connections to port " + address.getPort() + " stay on TCP: " + why);
            return () -> {};
        }
    }

    private synchronized UpgradeListeners listeners() {
        if (listeners == null) listeners = new UpgradeListeners(this);
        return listeners;
    }

    synchronized RingMonitor ringMonitor() throws IOException {
        if (ringMonitor == null) ringMonitor = new RingMonitor(UUID.randomUUID().getLeastSignificantBits());
        return ringMonitor;
    }

    /** Returns the upgrade to start once the program can reach the connection, or null if there is none to come. */
    @Nullable
    ClientUpgrade onConnected(SocketConnection connection) {
        InetSocketAddress server = connection.remoteAddress;
        boolean isOnThisHost = ListenerKind.isOnThisHost(connection.localAddress, server);
        if (!admit(connection, true)) return null;
        String listenerName = isOnThisHost ? ListenerKind.SOCKETS.find(server) : null;
        if (isOnThisHost && listenerName == null) {
            log.onStayedOnTcp(connection, true, new UpgradeFailure(TcpReason.NO_AGENT));
            return null;
        }
        var upgrade = new ClientUpgrade(this, connection, listenerName);
        connection.pendingUpgrade = upgrade;
        return upgrade;
    }

    /** Returns whether the connection takes part. */
    boolean onAccepted(SocketConnection connection) {
        if (!admit(connection, false)) return false;
        var upgrade = new ServerUpgrade(this, connection);
        connection.pendingUpgrade = upgrade;
        accepted.add(upgrade);
        return true;
    }

    /** Counts the connection, and returns whether the options let it take part. */
    private boolean admit(SocketConnection connection, boolean isClient) {
        counters.opened.increment();
        int serverPort = (isClient ? connection.remoteAddress : connection.localAddress).getPort();
        boolean isIncluded = options.includes(connection.remoteAddress.getAddress(), serverPort);
        if (!isIncluded) log.onStayedOnTcp(connection, isClient, new UpgradeFailure(TcpReason.EXCLUDED));
        return isIncluded;
    }

    /** Answers a client's channel on a thread of the pool, or refuses it at once if too many wait. */
    void serve(UpgradeChannel channel, FirstMessage first) {
        if (!requests.tryAcquire()) {
            refuse(channel, TcpReason.BUSY);
            return;
        }
        serverPool.execute(() -> {
            try {
                UpgradeMessage claim = first.receive();
                if (claim == null) channel.close(false);
                else ServerAttempt.answer(this, channel, claim);
            } catch (UpgradeFailure | IOException | RuntimeException | Error thrown) {
                refuse(channel, UpgradeFailure.of(thrown).reason);
            } finally {
                requests.release();
            }
        });
    }

    private static void refuse(UpgradeChannel channel, TcpReason reason) {
        UpgradeAttempt.refuse(channel, reason);
        channel.close(false);
    }

    /** Runs as the JVM exits. What lies in a ring outlives this process, so only the streams have to be delivered. */
    void onExit() {
        if (!jdk.exitsAfterProgram() && streams.isInUse()) awaitQuiet();
        streams.close();
        closeListeners(); // The JVM's exit would wait 0.3 s for their thread, which sleeps in native code.
        log.printCounters();
    }

    /** The program's shutdown hooks run beside this one, and may still use their connections. */
    private void awaitQuiet() {
        long bytes = -1;
        for (int i = 0; i < MAX_QUIET_CHECKS && bytes != counters.upgradedBytes.sum(); i++) {
            bytes = counters.upgradedBytes.sum();
            LockSupport.parkNanos(QUIET_NANOS);
        }
    }

    /** Ends every thread. Close the sockets first. */
    @Override
    public void close() {
        streams.close();
        clientPool.shutdownNow();
        serverPool.shutdownNow();
        closeListeners();
        synchronized (this) {
            if (ringMonitor != null) ringMonitor.close();
        }
    }

    private synchronized void closeListeners() {
        if (listeners != null) listeners.close();
        listeners = null;
    }
}
