package io.verbena.internal.runtime;

import io.verbena.base.RdmaException;

/**
 * The callers that wait for one blocking connection to connect or to end.
 *
 * @param <T> the connection's public class, which is the result of each wait
 */
public final class ConnectionWaiters<T> {
    private final BlockingDriver driver;
    private final T connection;
    private final PromiseQueue<T> awaitingConnect = new PromiseQueue<>();
    private final PromiseQueue<T> awaitingEnd = new PromiseQueue<>();
    private boolean hasEnded;

    public ConnectionWaiters(BlockingDriver driver, T connection) {
        this.driver = driver;
        this.connection = connection;
    }

    /** Hold the driver's lock. */
    public void awaitConnect(Promise<T> promise) {
        awaitingConnect.add(promise);
    }

    /** Hold the driver's lock. */
    public void onConnected() {
        awaitingConnect.succeedAll(connection);
    }

    /** Callers that still wait to connect fail with {@code cause}. Hold the driver's lock. */
    public void onDisconnected(RdmaException cause) {
        hasEnded = true;
        awaitingConnect.failAll(cause);
        awaitingEnd.succeedAll(connection);
    }

    public Promise<T> ended() {
        return driver.locked(
                () -> hasEnded || driver.hasEnded() ? driver.succeeded(connection) : driver.begin(awaitingEnd::add));
    }

    /** Runs {@code close} under the driver's lock, and waits for the end. After an interrupt it runs {@code abort}. */
    public void closeAndAwait(Runnable close, Runnable abort) {
        Promise<T> end = driver.locked(() -> {
            close.run();
            return ended();
        });
        try {
            end.await();
        } catch (InterruptedException _) {
            driver.run(abort);
            Thread.currentThread().interrupt();
        } catch (RdmaException _) {
            // The endpoint has closed meanwhile, and this connection with it.
        }
    }
}
