/**
 * The {@code tcp} device, on which messaging, multirail and remote memory run wherever TCP does. Each RC or UC queue
 * pair has a TCP connection of its own, which its transport has made by the handshake and attaches to it. So the device
 * has no port or address, and users of the verbs cannot open it.
 */
@NullMarked
package io.verbena.provider.tcp;

import org.jspecify.annotations.NullMarked;
