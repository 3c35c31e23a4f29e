"""The published files of standalone Keras and its two companions. Imports no TensorFlow."""

from estimator_kit.compat.legacy.originals.wheels import Bundle

# The SHA-256 of each release, oldest first.
RELEASES = {
    "keras": {
        "2.0.0": "02846dceb36e98368f47ca090d0f5fe6828e22ece10668a07047bea4c92b157f",
        "2.0.1": "c5c2727518f76606794363c01430f4992e482b4ab0dc6a8fa137c896855c09a8",
        "2.0.2": "53fd0a6e9eaca2563e13d2266eac2da478fa25092de3c665aa26e380a8126841",
        "2.0.3": "398dbd4a95e9d3ab2b2941d3e0c19362d397a2a6c3a667ab89d3d6aad30997f4",
        "2.0.4": "1cbe62af6821963321b275d5598fd94e63c11feaa1d4deaa79c9eb9ee0e1d68a",
        "2.0.5": "cbce24758530e070fe1b403d6d21391cbea78c037b70bf6afc1ca9f1f8269eff",
        "2.0.6": "0519480abe4ad18b2c2d1bc580eab75edd82c95083d341a1157952f4b00019bb",
        "2.0.7": "4b6e916e2ca22f688dc631b51d8ce87924c3e5ae013f3ee3075af26783552e26",
        "2.0.8": "b8b4682d3a77f4d74dd6e5dc9a7a71584f3bedcfd3ea58501c9415e4fd408475",
        "2.0.9": "c2ceb5b7d5fdc8af35d423d4f1ade168b1ee39218ead40b940e4198ef93f5ad5",
        "2.1.0": "216cb3fb7a986e717642f48ce5f4fa33efa70fe9381c4934d8f16927502ebb96",
        "2.1.1": "ea780164d532b72ffe440cb1dc35780a5920cc938a8aea01fdddbcf128314c20",
        "2.1.2": "eb7f2345ca7d5072ede8b43a5f4c2924e8429046cdaa6fe09e97a7b7e00fa088",
        "2.1.3": "7b1116bad7fb497758cfaffcd180e9adc2904be7deec2d9164543955e9973d0b",
        "2.1.4": "5ff7e084ab6af16fcfdc5fd9683578e0096755942d0c4e296bf1e83f068f20bd",
        "2.1.5": "55e4598f6ff2a374a8abd8e7a4c65be95ac5d3a6ee81b08d7d2549f8c3e1d8d5",
        "2.1.6": "a7abff3e87b6706764fbbd0521ba8f54c48f0720fd0495860cd3d2fd67899d48",
        "2.2.0": "fa71a1f576dbd643532b872b8952afb65cc3ff7ed20d172e6b49657b710b43d0",
        "2.2.1": "64633419cb4ca46402b1da1ae76b19e23913131a0e43b2fa0afa276f187c14be",
        "2.2.2": "253cce021d73fa6d6e69e740bd985d6e2419dcb9fca96b2c8dbdd1736e3ec68d",
        "2.2.3": "fd5a2b129d3eba8cdb2b0454b7abfae4b9d8c9e17d0300cd66bba43de8d256f2",
        "2.2.4": "794d0c92c6c4122f1f0fcf3a7bc2f49054c6a54ddbef8d8ffafca62795d760b6",
        "2.2.5": "5a75cfdf69c6cb9de81a82aa19542ac69a5c2e78a48a58c1649fc5cdb55c917c",
        "2.3.0": "ff7db814756d9106c273afc4bd798f48924fa66f9328157a4b722d535baef363",
        "2.3.1": "d08a57bd63546175f8f19232ba05906514d419da3e0af8ef7437fa1c11442e20",
    },
    "keras_applications": {
        "1.0.2": "9924be748e5d180806d133c714d22895b997ed722757491dd99538851145d3bf",
        "1.0.4": "0ee155e0e07b8a614c92a72bba081264b69ecd91d74c742488054dc89e24b05e",
        "1.0.5": "51b15b46ad3c5bf46d0c0001c24fea6242120d5b19ab6ed32dc6da43bf378326",
        "1.0.6": "721dda4fa4e043e5bbd6f52a2996885c4639a7130ae478059b3798d0706f5ae7",
        "1.0.7": "94b8acc84fb8b1e3d752e20ed4cafa8377c9ecf6e6c1aa09942d959dc02e439a",
        "1.0.8": "df4323692b8c1174af821bf906f1e442e63fa7589bf0f1230a0b6bdc5a810c95",
    },
    "keras_preprocessing": {
        "1.0.1": "5283236f0b22a57b30bda766fc819b2ed2483c52f3e1f8b39fcc528f51f772e7",
        "1.0.2": "f44ab7bac195ae77ace2ce082413de2d6794e89d09a71a822a6bafd2aa32276b",
        "1.0.3": "ecfdc0d0a396aa0065bd35c8c43f702579901e1569488a024383987ac5d71b0e",
        "1.0.4": "f00762c4eeddf2a3cd3e39303406f4d7eaf04fea845a6f77e763f7861a426ee4",
        "1.0.5": "90d04c1750bccceef88ac09475c291b4b5f6aa1eaf0603167061b1aa8b043c61",
        "1.0.6": "68960bde2b73514252e88601139ffeedaeeea42cd6f2236cb75c92ac75cc1b6f",
        "1.0.8": "c0cbc80c0cd2d9052afd4977a29ed3a8d12e8d131adfde9db62134c0d48c48c0",
        "1.0.9": "0170b799a7562f80ad7931d22d56de22cf4bdd502e11c48f31a46380137a70a8",
        "1.1.0": "44aee5f2c4d80c3b29f208359fcb336df80f293a0bb6b1c738da43ca206656fb",
        "1.1.1": "138012da7bbc5508d59681515636c01618644322db08c1f4c6d66e63de8ddb73",
        "1.1.2": "7b82029b130ff61cc99b55f3bd27427df4838576838c5b2f65940e4fcec99a7b",
    },
}
_FIRST_WHEEL = "2.0.7"  # Of Keras.
_WHEEL_ARGUMENTS = "download --no-deps --only-binary=:all:"

WRAPPERS = Bundle(
    "tf.keras.wrappers",
    "keras-2.12.0-wrappers",
    {"keras-2.12.0": "35c39534011e909645fb93515452e98e1a0ce23727b55d4918b9c58b2308c15e"},
    r"keras/wrappers/scikit_learn\.py",
    f"{_WHEEL_ARGUMENTS} --python-version=3.8 keras==2.12.0",
)
"""The last release of `tf.keras` that had these wrappers."""


def bundle(package: str, release: str) -> Bundle:
    """Returns the bundle of one release in `RELEASES`."""
    name = f"{package}-{release}"
    has_no_wheel = package == "keras" and release < _FIRST_WHEEL
    arguments = "download --no-deps" if has_no_wheel else _WHEEL_ARGUMENTS
    return Bundle(
        f"{package} {release}",
        name,
        {name: RELEASES[package][release]},
        rf"{package}/[\w/]+\.py",
        f"{arguments} {package}=={release}",
    )


def every_bundle() -> list[Bundle]:
    """Returns the bundles of all releases, and that of the wrappers."""
    return [*(bundle(package, x) for package in RELEASES for x in RELEASES[package]), WRAPPERS]
