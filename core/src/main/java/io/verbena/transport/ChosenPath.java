package io.verbena.transport;

import java.util.List;

/** The device that a connection got, and why each better one was passed over. */
public final class ChosenPath {
    private final String device;
    private final List<String> passedOver;

    private ChosenPath(String device, List<String> passedOver) {
        this.device = device;
        this.passedOver = List.copyOf(passedOver);
    }

    public static ChosenPath of(String device, List<String> passedOver) {
        return new ChosenPath(device, passedOver);
    }

    /** The name of this end's device. */
    public String device() {
        return device;
    }

    /** For people to read, such as {@code shm: the peer is on another host}. The connecting end's view. */
    public List<String> passedOver() {
        return passedOver;
    }

    @Override
    public String toString() {
        return passedOver.isEmpty() ? device : device + " (" + String.join("; ", passedOver) + ")";
    }
}
