def publish(name):
    return name
